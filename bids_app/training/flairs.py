"""FLAIR scans with their lesion masks, preprocessed as inference preprocesses them."""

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
from bids_app.settings import Lesion, Recipe
from bids_app.stats import overlap
from bids_app.training.samples import Sample
from bids_app.volume import Volume


@dataclass(frozen=True)
class LabelledFlair:
    brain: Volume  # standardised, on the network's grid
    head: Volume  # the same with the skull; `brain` itself if the scan has none
    mask: Volume  # of the brain, at 1 mm
    drawn: Volume  # on the scan's grid
    kind: Lesion  # of what was drawn

    @property
    def tumour(self) -> Volume:
        return self.drawn.like(self.drawn.data & (self.kind == "glioma"))


def prepare_flairs(
    training: Sequence[Sample],
    validation: Sequence[Sample],
    recipe: Recipe,
    form: str,
    landmarks: dict[str, float] | None,
    task: Lesion = "glioma",
) -> tuple[list[LabelledFlair], list[LabelledFlair], dict[str, float]]:
    """Both sets, and Nyúl's landmarks: those given, or else the training set's."""
    stripper, prepared = load_model(find_cards()["brainmask"]).network, []
    for sample in tqdm([*training, *validation], "Preparing scans"):
        with naming(sample.image):
            scan, _ = conform(load_volume(sample.image))
            found = strip_skull(scan, stripper, tumour=True)
        head, share = segmentation.working_head(scan, found.mask, recipe, task)
        drawn = load_mask(sample.labels, scan.grid)
        prepared.append((head, share, found.mask, found.intracranial is not None, drawn, sample.lesion))
    count, scans = len(training), []
    landmarks = landmarks or learn_landmarks(segmentation.inner_values(*scan[:2]) for scan in prepared[:count])
    while prepared:
        head, share, mask, has_skull, drawn, kind = prepared.pop(0)
        head = segmentation.standardised(head, share, form, landmarks)
        brain = segmentation.stripped(head, share)
        scans.append(LabelledFlair(brain, head if has_skull else brain, mask, drawn, kind))
    return scans[:count], scans[count:], landmarks


def mask_dice(probability: Volume, scan: LabelledFlair, recipe: Recipe) -> float:
    probability = segmentation.on_scan(probability, scan.mask, scan.drawn.grid, scan.kind)
    found = segmentation.lesion_mask(probability, recipe, scan.kind)
    return float(np.nan_to_num(overlap.dice(found.data, scan.drawn.data), nan=1))


def tumour_dice(scans: Sequence[LabelledFlair], network: Network) -> dict[str, float]:
    """Of the scans without a tumour, `tumour_free` is 1 if none is found, and a half at 5 mL."""
    dice, false_ml = [], []
    for scan in scans:
        probability = segmentation.tumour_probability(scan.brain, network)
        if scan.kind == "glioma":
            dice.append(mask_dice(probability, scan, network.architecture.recipe))
        else:
            false_ml.append(np.square(probability.data).sum() * probability.grid.voxel_volume / 1000)
    scores = {"tumour_dice": np.mean(dice), "lowest_dice": np.min(dice)} if dice else {}
    scores |= {"tumour_free": np.mean(5 / np.add(5, false_ml))} if false_ml else {}
    return {name: float(score) for name, score in scores.items()}
