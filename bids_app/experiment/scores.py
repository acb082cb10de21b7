"""One test scan under each network and each form of the preindicator."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd
import torch
from scipy import ndimage, sparse
from torch.nn import functional

from bids_app.anatomy import preindicator, segmentation
from bids_app.anatomy.chords import shortest_chords, trimmed_mean
from bids_app.anatomy.preindicator import Intensities
from bids_app.anatomy.probabilities import most_probable, white_and_cortex
from bids_app.anatomy.thickness import measure_thickness
from bids_app.errors import UnusableScanError
from bids_app.io.freesurfer import read_stats
from bids_app.networks.architecture import Network
from bids_app.networks.bundle import Model
from bids_app.schema import labels
from bids_app.settings import Normalisation
from bids_app.stats.overlap import dice
from bids_app.training import park
from bids_app.training.brains import LabelledBrain
from bids_app.training.samples import Sample
from bids_app.volume import Volume

LOBES = ("frontal", "temporal", "parietal", "occipital")
REFERENCE, AT_2_MM = "reference-labels", "reference-labels-2mm"


def score_scan(sample: Sample, scan: LabelledBrain, models: Mapping[str, Model]) -> pd.DataFrame:
    """Each recipe's thickness is by its own estimator.

    The last two rows score the reference's own cortex, as it is and after a trip to 2 mm, with the paper's estimator.
    """
    cortex, coarse = scan.classes == labels.CORTEX, park.coarse_labels(scan.classes) == labels.CORTEX
    nearest = scan.ids[tuple(ndimage.distance_transform_edt(~cortex, return_distances=False, return_indices=True))]
    lobes = {lobe: np.isin(nearest, labels.CORTICAL_REGIONS[f"{lobe.title()}-Lobe"]) for lobe in LOBES}

    def overlaps(found: np.ndarray) -> dict[str, float]:
        by_lobe = {f"dice_{lobe}": dice(found[inside], cortex[inside]) for lobe, inside in lobes.items()}
        return {"dice_cortex": dice(found, cortex), **by_lobe}

    rows = []
    for name, model in models.items():
        for row, image in _normalised(scan, model, sample):
            found, thickness = _measured(image, scan, model.network)
            rows.append({"network": name, **row, "thickness": thickness, **overlaps(found)})
            if model.network.architecture.recipe == "paper":
                rows[-1]["dice_cortex_2mm"] = dice(
                    park.coarse_classes(model.network, image.data) == labels.CORTEX, coarse
                )
    refined = _refined(coarse, cortex.shape)
    rows += [
        {"network": REFERENCE, "form": "none", "thickness": _mean_chord(scan.head.like(cortex))},
        {"network": AT_2_MM, "form": "none", "thickness": _mean_chord(scan.head.like(refined)), **overlaps(refined)},
    ]
    stats = read_stats(sample.labels.parents[1]) if sample.labels.suffix == ".mgz" else {}
    return pd.DataFrame(
        {"scan": sample.image.name, "participant_id": sample.subject, "site": sample.site, **row} for row in rows
    ).assign(freesurfer_thickness=stats.get(("Cortex", "thickness"), np.nan))


def _normalised(scan: LabelledBrain, model: Model, sample: Sample) -> Iterator[tuple[dict[str, Any], Volume]]:
    """The brain under each form, with what the first pass measured."""
    network, target, brain = model.network, Intensities(**model.card["statistics"]), scan.brain
    unit = segmentation.intensity_unit(brain, network.architecture)
    classes = segmentation.first_pass(brain, scan.mask, scan.to_template, network)
    try:
        measured = preindicator.measure(brain, classes)
    except UnusableScanError as error:
        logging.getLogger(__name__).warning("%s: %s. It is scored without normalisation.", sample.image, error)
        yield from (
            ({"form": form, "wm_sd_ratio": np.nan}, brain.like(brain.data / unit)) for form in get_args(Normalisation)
        )
        return
    own = measured.over(unit)
    ratios = {"wm_mean_ratio": own.wm_mean / target.wm_mean, "wm_sd_ratio": own.wm_sd / target.wm_sd}
    for form in get_args(Normalisation):
        yield (
            {"form": form, **ratios},
            segmentation.normalise_for(network.architecture, brain, classes, measured, target, form),
        )


def _measured(image: Volume, scan: LabelledBrain, network: Network) -> tuple[np.ndarray, float]:
    """The cortex at 1 mm, and its mean thickness."""
    mask = scan.head.like(scan.mask)
    p = segmentation.segment(image, mask.data, scan.to_template, network).probabilities
    found = mask.holding(most_probable(p) == labels.CORTEX)
    return found.data, _mean_chord(found) if network.architecture.recipe == "paper" else _mean_thickness(p, mask)


def _refined(coarse: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A 2 mm mask, interpolated back to 1 mm."""
    fine = functional.interpolate(torch.from_numpy(coarse)[None, None].float(), None, park.COARSENING, "trilinear")
    return np.pad(fine[0, 0].numpy() > 0.5, [(0, size % park.COARSENING) for size in shape])


def _mean_chord(cortex: Volume) -> float:
    return trimmed_mean(shortest_chords(cortex).data[cortex.data])


def _mean_thickness(probabilities: sparse.csr_array, mask: Volume) -> float:
    surface, _ = measure_thickness(*white_and_cortex(probabilities, mask))
    return float(np.average(surface.thickness, weights=surface.area)) if len(surface.area) else np.nan
