"""FLAIR scans with their tumour masks, preprocessed as inference preprocesses them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from bids_app.errors import naming
from bids_app.image.brainmask import strip_skull
from bids_app.image.conform import conform
from bids_app.io.images import load_volume
from bids_app.io.masks import load_mask
from bids_app.lesions import segmentation
from bids_app.lesions.standardisation import learn_landmarks
from bids_app.networks.architecture import Network
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import find_cards
from bids_app.settings import Recipe
from bids_app.stats.raters import score_mask
from bids_app.training.samples import Sample
from bids_app.volume import Volume


@dataclass(frozen=True)
class LabelledFlair:
    brain: Volume  # standardised, on the network's grid
    mask: Volume  # of the brain, at 1 mm
    tumour: Volume  # on the scan's grid


def prepare_flairs(
    training: Sequence[Sample],
    validation: Sequence[Sample],
    recipe: Recipe,
    form: str,
    landmarks: dict[str, float] | None,
) -> tuple[list[LabelledFlair], list[LabelledFlair], dict[str, float]]:
    """Both sets, and Nyúl's landmarks: those given, or else the training set's."""
    stripper, prepared = load_model(find_cards()["brainmask"]).network, []
    for sample in tqdm([*training, *validation], "Preparing scans"):
        with naming(sample.image):
            scan, _ = conform(load_volume(sample.image))
            mask = strip_skull(scan, stripper, tumour=True).mask
        head, share = segmentation.working_head(scan, mask, recipe)
        prepared.append((head, share, mask, load_mask(sample.labels, scan.grid)))
    count = len(training)
    landmarks = landmarks or learn_landmarks(segmentation.inner_values(*scan[:2]) for scan in prepared[:count])
    scans = [
        LabelledFlair(segmentation.standardised(head, share, form, landmarks), mask, tumour)
        for head, share, mask, tumour in prepared
    ]
    return scans[:count], scans[count:], landmarks


def tumour_dice(scans: Sequence[LabelledFlair], network: Network) -> dict[str, float]:
    scores = []
    for scan in scans:
        probability = segmentation.tumour_probability(scan.brain, network)
        probability = segmentation.on_scan(probability, scan.mask, scan.tumour.grid)
        scores.append(
            score_mask(segmentation.tumour_mask(probability, network.architecture.recipe), scan.tumour)["dice"]
        )
    return {"tumour_dice": float(np.mean(scores)), "lowest_dice": float(np.min(scores))}
