"""One test scan under each network and each form of the preindicator."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy import ndimage

from bids_app.anatomy import preindicator, segmentation
from bids_app.anatomy.chords import shortest_chords, trimmed_mean
from bids_app.anatomy.preindicator import Intensities
from bids_app.anatomy.thickness import measure_thickness
from bids_app.errors import UnusableScanError
from bids_app.io.freesurfer import read_stats
from bids_app.networks.bundle import Model
from bids_app.schema import labels
from bids_app.settings import Normalisation
from bids_app.stats.overlap import dice
from bids_app.training.brains import LabelledBrain, prepare
from bids_app.training.samples import Sample
from bids_app.volume import Volume

LOBES = ("frontal", "temporal", "parietal", "occipital")
REFERENCE = "reference-labels"


def score_scan(sample: Sample, models: Mapping[str, Model]) -> pd.DataFrame:
    """Each recipe's thickness is by its own estimator. The last row has the paper's on the reference's cortex."""
    scan = prepare(*sample.load())
    cortex = scan.classes == labels.CORTEX
    nearest = scan.ids[tuple(ndimage.distance_transform_edt(~cortex, return_distances=False, return_indices=True))]
    lobes = {lobe: np.isin(nearest, labels.CORTICAL_REGIONS[f"{lobe.title()}-Lobe"]) for lobe in LOBES}
    rows = []
    for name, model in models.items():
        for row, found in _conditions(scan, model, sample):
            overlaps = {f"dice_{lobe}": dice(found[inside], cortex[inside]) for lobe, inside in lobes.items()}
            rows.append({"network": name, **row, "dice_cortex": dice(found, cortex), **overlaps})
    rows.append({"network": REFERENCE, "form": "none", "thickness": _mean_chord(scan.head.like(cortex))})
    stats = read_stats(sample.labels.parents[1]) if sample.labels.suffix == ".mgz" else {}
    return pd.DataFrame(
        {"scan": sample.image.name, "participant_id": sample.subject, "site": sample.site, **row} for row in rows
    ).assign(freesurfer_thickness=stats.get(("Cortex", "thickness"), np.nan))


def _conditions(scan: LabelledBrain, model: Model, sample: Sample) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """For each form, its measurements and the cortex found."""
    network, target = model.network, Intensities(**model.card["statistics"])
    brain, mask = scan.brain, scan.head.like(scan.mask)
    unit = segmentation.intensity_unit(brain, network.architecture)
    classes = segmentation.first_pass(brain, mask.data, scan.to_template, network)
    try:
        measured = preindicator.measure(brain, classes)
    except UnusableScanError as error:
        logging.getLogger(__name__).warning("%s: %s It is scored without normalisation.", sample.image, error)
        measured = None
    for form in get_args(Normalisation):
        image = (
            segmentation.normalise_for(network.architecture, brain, classes, measured, target, form)
            if measured
            else brain.like(brain.data / unit)
        )
        p = segmentation.to_probabilities(segmentation.segment(image, mask.data, scan.to_template, network), mask.data)
        found = mask.like(segmentation.winning_classes(p, mask.data) == labels.CORTEX)
        yield (
            {
                "form": form,
                "wm_sd_ratio": measured.wm_sd / unit / target.wm_sd if measured else np.nan,
                "thickness": _mean_chord(found) if network.architecture.recipe == "paper" else _mean_thickness(p, mask),
            },
            found.data,
        )


def _mean_chord(cortex: Volume) -> float:
    return trimmed_mean(shortest_chords(cortex).data[cortex.data])


def _mean_thickness(probabilities: np.ndarray, mask: Volume) -> float:
    surface, _ = measure_thickness(*segmentation.white_and_cortex(probabilities, mask))
    return float(np.average(surface.thickness, weights=surface.area)) if len(surface.area) else np.nan
