"""What the anatomy network learns from: patches of labelled brains, made older, sicker and from other scanners."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from nibabel import affines
from scipy import ndimage
from tqdm import tqdm

from bids_app.anatomy import preindicator, segmentation
from bids_app.anatomy.preindicator import Intensities
from bids_app.anatomy.probabilities import most_probable
from bids_app.anatomy.segmentation import BOUNDARY_OUTPUTS, CLASSES
from bids_app.networks.architecture import Architecture, Network, rows_of
from bids_app.networks.inference import raw_features_of
from bids_app.settings import Normalisation
from bids_app.stats.overlap import class_dice
from bids_app.training import losses, synthesis
from bids_app.training.augment import Rng
from bids_app.training.brains import LabelledBrain, prepare
from bids_app.training.patches import Focus, Patch, PatchSource
from bids_app.training.samples import Sample, load_labels, site_weights

PAIRED_CORTEX, PAIRED_TEMPORAL, ONE_LARGE = 0.26, 0.14, 0.08  # shares of the batches
COMPANIONS: dict[Focus, float] = {"temporal": 0.36, "any": 0.32, "cerebellum": 0.18, "ventricle": 0.14}
PAINTED_SHARE = {"cortex": 0.0, "temporal": 0.6, "any": 0.35, "cerebellum": 0.3, "ventricle": 0.4}


class AnatomyTask:
    architecture = Architecture(4, CLASSES + BOUNDARY_OUTPUTS, (16, 32, 64, 96), depths=(1, 2, 2, 2), hidden=48)

    def __init__(
        self,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        load: Callable[[Sample], LabelledBrain],
        label_maps: Sequence[Path],
        form: Normalisation,
        statistics: dict[str, float] | None,
    ) -> None:
        real = [load(sample) for sample in tqdm(training, "Preparing scans")]
        self.validation = [load(sample) for sample in validation]
        self.weights = site_weights(training)
        self.form = form
        self.statistics = statistics or asdict(mean_intensities(real, training, self.architecture))
        self.target = Intensities(**self.statistics)
        self.real = [self._real_source(scan) for scan in tqdm(real, "Finding boundaries")]
        self.painted = [self._painted_source(path) for path in tqdm(label_maps, "Preparing label maps")]

    def _real_source(self, scan: LabelledBrain) -> PatchSource:
        measured = preindicator.measure(scan.brain, scan.classes)
        image = preindicator.normalise(scan.head, scan.classes, measured, self.target, self.form)
        normalised = preindicator.measure(image, scan.classes)
        return PatchSource(scan, image.data, (normalised.csf, normalised.cortex), painted=False)

    def _painted_source(self, path: Path) -> PatchSource:
        ids = load_labels(path)
        rng = np.random.default_rng(np.count_nonzero(ids.data))
        scan = prepare(synthesis.paint_t1w(ids, rng), ids)
        around = synthesis.paint_t1w(scan.head.like(scan.ids), rng, csf=self.target.csf)
        return PatchSource(scan, around.data, (self.target.csf, self.target.cortex), painted=True)

    def batch(self, rng: Rng, *, pairs: bool) -> tuple[list[Patch], bool]:
        """Patches, and whether they are two views of one place."""

        def source(focus: Focus) -> PatchSource:
            if self.painted and rng.random() < PAINTED_SHARE[focus]:
                return self.painted[rng.integers(len(self.painted))]
            return self.real[rng.choice(len(self.real), p=self.weights)]

        def single(focus: Focus, size: int) -> Patch:
            return source(focus).draw(rng, rng, focus, size)

        choice = rng.random()
        if pairs and choice < PAIRED_CORTEX + PAIRED_TEMPORAL:
            focus: Focus = "cortex" if choice < PAIRED_CORTEX else "temporal"
            draw, seed = source(focus).draw, rng.integers(2**32)
            size = 40 if focus == "cortex" else 48
            return [draw(np.random.default_rng(seed), rng, focus, size, paired=True) for _ in range(2)], True
        if choice > 1 - ONE_LARGE:  # more like a whole brain, where no voxel sees a patch's edge
            return [single("any" if rng.random() < 0.3 else "cortex", 64)], False
        companion = list(COMPANIONS)[rng.choice(len(COMPANIONS), p=list(COMPANIONS.values()))]
        return [single("any" if rng.random() < 0.1 else "cortex", 40), single(companion, 40)], False

    def loss(self, network: Network, rng: Rng, mature: bool) -> torch.Tensor:
        patches, paired = self.batch(rng, pairs=mature)  # earlier, their noisy gradients would slow all other learning
        features = raw_features_of(network, torch.stack([patch.inputs for patch in patches]))
        scored = [rows_of(own, patch.scored.numpy()) for own, patch in zip(features, patches, strict=True)]
        return losses.anatomy_loss(network.head, scored, patches, paired=paired)

    def validate(self, network: Network) -> dict[str, float]:
        return _whole_brain_scores(self.validation, network, self.target, self.form)


def mean_intensities(
    scans: Sequence[LabelledBrain], samples: Sequence[Sample], architecture: Architecture
) -> Intensities:
    measured = [
        preindicator.measure(scan.brain, scan.classes).over(segmentation.intensity_unit(scan.brain, architecture))
        for scan in scans
    ]
    return Intensities(*(site_weights(samples) @ np.array([astuple(row) for row in measured])).tolist())


def _whole_brain_scores(
    scans: Sequence[LabelledBrain], network: Network, target: Intensities, form: Normalisation
) -> dict[str, float]:
    """The labels stand in for the first pass, which an untrained network cannot make."""
    rows = []
    for scan in scans:
        measured = preindicator.measure(scan.brain, scan.classes)
        brain = segmentation.normalise_for(network.architecture, scan.brain, scan.classes, measured, target, form)
        found = segmentation.segment(brain, scan.mask, scan.to_template, network)
        overlaps = class_dice(scan.head.like(scan.mask).holding(most_probable(found.probabilities)).data, scan.classes)
        rows.append({f"{name}_dice": value for name, value in overlaps.items()} | _boundary_errors(scan, found))
    return pd.DataFrame(rows).mean().to_dict()


def _boundary_errors(scan: LabelledBrain, found: segmentation.Segmentation) -> dict[str, float]:
    """At recon-all's white-surface points, if the scan has them and the network has these outputs."""
    mask = scan.head.like(scan.mask)
    maps = [own for own in (found.distance(mask), found.thickness(mask)) if own]
    if not (maps and scan.reference and len(scan.reference.white.points)):
        return {}
    white = scan.reference.white
    points = affines.apply_affine(np.linalg.inv(scan.head.affine), white.points).T
    distance, thickness = (ndimage.map_coordinates(own.data, points, order=1) for own in maps)
    return {"white_mm": np.abs(distance).mean(), "thickness_mm": np.abs(thickness - white.thickness).mean()}
