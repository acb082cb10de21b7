"""What a scan cannot measure: regions that its edges cut, and thickness when its voxels are coarse."""

import numpy as np
from scipy import ndimage

from bids_app.anatomy.withholding import Fault, listed_fault
from bids_app.errors import UnusableScanError
from bids_app.image.morphology import eroded, filled, grown
from bids_app.schema import labels
from bids_app.schema.flags import Flag
from bids_app.settings import MAX_THICKNESS_VOXEL_MM
from bids_app.volume import Volume

CUT_MM2 = 600  # an edge that only touches the brain has less
SLAB_MM2 = 9000
CLOSING = 7  # voxels; zeros up to twice as wide are dark bone or CSF
CUT_REGION = 0.05  # area on the cut, over the region's volume to the power 2/3


def cut_surface(scan: Volume, ids: Volume, *, stripped: bool) -> np.ndarray:
    """The labels where the imaged region ends inside the brain, about one for each mm².

    It ends at the array's edges, and where zeros begin, as after reslicing or defacing. A stripped brain
    meets zeros all round, so there only exposed white matter shows a cut.
    """
    grid = ids.grid.widened(CLOSING + 2)
    numbers, signal = ids.on(grid, "nearest").data, scan.like(scan.data > 0).on(grid, "nearest").data
    imaged = ~grown(~grown(signal, CLOSING), CLOSING)
    cut = _second_layer(filled(imaged)) & (numbers > 0)
    if stripped:
        white = np.isin(labels.to_classes(numbers), [labels.WHITE, labels.CLASS["Cerebellum-White-Matter"]])
        exposed = grown(_patches(cut & white, CUT_MM2 / 4), CLOSING)
        cut &= exposed | _second_layer(scan.like(np.ones(scan.data.shape, bool)).on(grid, "nearest").data)
    return numbers[_patches(cut, CUT_MM2)]


def _second_layer(region: np.ndarray) -> np.ndarray:
    """The outermost voxels are only partly filled, so their labels are unsure."""
    inner = eroded(region)
    return inner & ~eroded(inner)


def _patches(surface: np.ndarray, least: float) -> np.ndarray:
    """The large pieces of a surface. Pieces a sulcus apart count as one."""
    if surface.sum() <= least:
        return np.zeros_like(surface)
    pieces, _ = ndimage.label(grown(surface, 2))
    return surface & (np.bincount(pieces[surface], minlength=pieces.max() + 1) > least)[pieces]


def find_gaps(scan: Volume, ids: Volume, *, stripped: bool) -> list[Fault]:
    faults = []
    if (coarsest := scan.grid.spacing.max()) > MAX_THICKNESS_VOXEL_MM:
        message = (
            f"Thickness is n/a: it needs voxels up to {MAX_THICKNESS_VOXEL_MM:.1f} mm; these are {coarsest:.3g} mm. "
            "Do not pool these volumes with those of 1 mm scans."
        )
        faults.append(Fault(Flag("coarse_voxels", message), list(labels.CORTICAL_REGIONS), volumes=False))
    on_cut = np.bincount(cut_surface(scan, ids, stripped=stripped), minlength=labels.MAX_ID + 1)
    if on_cut.sum() > SLAB_MM2:
        raise UnusableScanError("the field of view is a slab that covers only part of the brain")
    if on_cut.any():
        sizes = np.bincount(ids.data.ravel(), minlength=labels.MAX_ID + 1)
        cut = [
            name
            for name, own in labels.REGIONS.items()
            if on_cut[own].sum() >= CUT_REGION * sizes[own].sum() ** (2 / 3)
        ]
        cause = f"The field of view cuts the brain (over {on_cut.sum() / 100:.0f} cm²; the limit is {CUT_MM2 / 100:g})"
        faults.append(listed_fault("cut_brain", cause, ["ICV", *cut]))
    return faults
