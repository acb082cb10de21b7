"""Places where the image cannot be read or the brain is missing, and the regions that border on them."""

from functools import cache

import numpy as np
from scipy import ndimage

from bids_app.anatomy.withholding import Fault, listed_fault, regions_with
from bids_app.image.morphology import eroded, filled, grown
from bids_app.image.registration import load_template, resample
from bids_app.schema import labels
from bids_app.schema.flags import FlagCode
from bids_app.volume import Volume

MIN_BLANK_MM3, MIN_SATURATED_MM3 = 60, 1000
MIN_CUT_MM3 = 150  # of the inner tissues beside a blank; a cistern hardly touches them
INNER = [labels.WHITE, *(labels.CLASS[name] for name in ("Cerebellum-White-Matter", *labels.SUBCORTICAL))]
MASK_EDGE = 5  # voxels; bone and air there have no signal either
# A cavity is CSF wider than any sulcus, deep in the template's brain. Severe atrophy gives a core of up to 1 mL.
CAVITY_SIGMA_MM, CAVITY_DEPTH_MM, CAVITY_SHARE, MIN_CAVITY_ML = 4.4, 12, 0.8, 3.0
MIDLINE_MM = 6  # a cavum, a cistern or the fissure itself may be that wide
VENTRICLE_DEPTH_MM = 22  # nearer the surface, what is labelled as ventricle may be part of a cavity
NEAR_MM, NEAR_SHARE, NEAR_MM3 = 3, 0.05, 400  # a region is spoilt when either amount of it is this near


def find_damage(scan: Volume, mask: Volume, ids: Volume, to_template: np.ndarray) -> list[Fault]:
    """`scan` is conformed; the mask and the labels share a 1 mm grid."""
    classes, values = ids.like(labels.to_classes(ids.data)), scan.on(ids.grid, "nearest").data
    blank = _blank(values == 0, mask.data, classes.data)
    saturated, missing = _saturated(values == scan.data.max(), classes), _cavities(classes, blank, to_template)
    places: dict[FlagCode, tuple[str, np.ndarray]] = {
        "no_signal": ("Part of the brain is zero or NaN in the image", blank),
        "saturated": ("Part of the brain is at the image's highest value", saturated),
        "cavity": ("Part of the brain is missing or dark, as from a cavity or lost signal", missing),
    }
    return [
        listed_fault(code, f"{cause} ({where.sum() / 1000:.1f} mL)", regions_with(_ids_near(where, ids.data)))
        for code, (cause, where) in places.items()
        if where.any()
    ]


def _blank(zero: np.ndarray, mask: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Zeroed CSF is no damage: all of it, as the small ventricles show, or a cistern that a tight strip emptied."""
    core = eroded(zero) & ~grown(~mask, MASK_EDGE)
    fluid = zero[np.isin(classes, [labels.CLASS["3rd-Ventricle"], labels.CLASS["4th-Ventricle"]])]
    if core.sum() < MIN_BLANK_MM3 or fluid.sum() > 0.2 * len(fluid):
        return np.zeros_like(zero)
    cuts_tissue = np.isin(classes[grown(core, 3)], INNER).sum() >= MIN_CUT_MM3
    return zero & grown(core, MASK_EDGE + 1) & cuts_tissue


def _saturated(highest: np.ndarray, classes: Volume) -> np.ndarray:
    core = eroded(highest) & (classes.data != labels.OUTSIDE)
    return core & (core.sum() >= MIN_SATURATED_MM3)


def _cavities(classes: Volume, explained: np.ndarray, to_template: np.ndarray) -> np.ndarray:
    grid = classes.grid.with_spacing(2).widened(8)
    depth = resample(template_depth(), np.linalg.inv(to_template), grid).data
    labelled, tissue = (
        classes.like(where | explained).on(grid).data
        for where in (classes.data != labels.OUTSIDE, ~np.isin(classes.data, labels.TISSUE_CLASSES["CSF"]))
    )
    fluid = 1 - np.where(depth < VENTRICLE_DEPTH_MM, tissue, labelled)
    wide = ndimage.gaussian_filter(fluid, CAVITY_SIGMA_MM / 2, mode="nearest") > CAVITY_SHARE
    sideways = np.tensordot((to_template @ grid.affine)[0], [*np.indices(grid.shape), np.ones(grid.shape)], 1)
    pieces, count = ndimage.label(wide & (depth > CAVITY_DEPTH_MM) & (np.abs(sideways) > MIDLINE_MM))
    size, open_size = (np.bincount(pieces.ravel(), own, count + 1) for own in (None, 1 - labelled.ravel()))
    chosen = (size * grid.voxel_volume > 1000 * MIN_CAVITY_ML) & (open_size > 0.2 * size)  # not just a large ventricle
    core = chosen[pieces] & (pieces > 0)
    cavity = ndimage.binary_dilation(core, iterations=7, mask=(fluid > 0.5) & (depth > 0)) if core.any() else core
    return Volume(cavity, grid.affine).on(classes.grid, "nearest").data


@cache
def template_depth() -> Volume:
    """Millimetres inside the template's brain."""
    template = load_template()
    coarse = template.like(template.data > 0).at_spacing(2)
    return coarse.like(ndimage.distance_transform_edt(filled(coarse.data > 0.5), 2))


def _ids_near(where: np.ndarray, ids: np.ndarray) -> list[int]:
    """A region that has vanished counts as near."""
    near = grown(where, NEAR_MM)
    close, size = (np.bincount(own, minlength=labels.MAX_ID + 1) for own in (ids[near], ids.ravel()))
    return np.flatnonzero(close >= np.minimum(NEAR_SHARE * size, NEAR_MM3)).tolist()
