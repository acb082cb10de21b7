"""The recipe of Park et al.: whole brains at 2 mm, a Dice loss, and ten fixed copies of each scan.

The paper's network finds only grey and white matter. This one also finds the other structures, so that the participant
level can use it. The paper names no optimiser or width.
"""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch
from scipy import linalg
from tqdm import tqdm

from bids_app.anatomy import segmentation
from bids_app.anatomy.preindicator import Intensities
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.inference import features_of, lattice, sample
from bids_app.schema import labels
from bids_app.training.anatomy import mean_intensities, whole_brain_scores
from bids_app.training.augment import Rng
from bids_app.training.brains import LabelledBrain, partial_volumes, prepare
from bids_app.training.losses import soft_dice
from bids_app.training.samples import Sample

COARSENING = 2
COPIES = 5  # moved, and as many with shifted intensities


class ParkLesson:
    def __init__(
        self,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        statistics: dict[str, float] | None,
        *,
        width: int,
        augmented: bool,
    ) -> None:
        widths = [width * 2**level for level in range(4)]
        self.architecture = Architecture(1, len(labels.STRUCTURES), widths, (3, 3, 3, 3), "paper", COARSENING)
        self.scans = [prepare(*scan.load()) for scan in tqdm(training, "Preparing scans")]
        self.validation = [prepare(*scan.load()) for scan in validation]
        self.augmented = augmented
        self.statistics = statistics or asdict(mean_intensities(self.scans, training, self.architecture))

    def loss(self, network: Network, rng: Rng, mature: bool) -> torch.Tensor:
        index, copy = int(rng.integers(len(self.scans))), int(rng.integers(2 * COPIES))
        image, target = copy_of(
            self.scans[index], copy if self.augmented else None, np.random.default_rng([index, copy])
        )
        features = features_of(network, segmentation.scaled_intensity(image)[None, None])[0]
        p = network.head(features[(image > 0).to(features.device)]).softmax(dim=1)
        overlap = soft_dice(p, target.to(p))
        return 1 - (overlap[[labels.CORTEX, labels.WHITE]].mean() + overlap.mean()) / 2

    def validate(self, network: Network) -> dict[str, float]:
        return whole_brain_scores(self.validation, network, Intensities(**self.statistics), "none")


def copy_of(scan: LabelledBrain, copy: int | None, rng: Rng) -> tuple[torch.Tensor, torch.Tensor]:
    """A brain at 2 mm with its maximum at 1, and its non-zero voxels' partial volumes. Copy None is unchanged."""
    brain, size = scan.brain.data, torch.tensor(scan.ids.shape)
    brain = brain / brain.max()
    points = COARSENING * lattice(tuple((size // COARSENING).tolist())) + (COARSENING - 1) / 2
    if copy is not None and copy < COPIES:
        turn = torch.from_numpy(linalg.polar(np.eye(3) + rng.normal(0, 0.1, (3, 3)))[0]).float()  # without its shear
        points = (points - size / 2) @ turn.T + size / 2 * torch.from_numpy(rng.normal(1, 0.1, 3)).float()
    elif copy is not None:
        brain = (brain + np.float32(np.clip(rng.normal(0, 5), -20, 20) / 255)).clip(0, 1) * (brain > 0)
    image = sample(torch.from_numpy(brain)[None], points)[0]
    return image, partial_volumes(torch.from_numpy(scan.classes), points[image > 0]).T
