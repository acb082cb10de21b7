"""The recipe of Park et al.: brains at 2 mm, a Dice loss, and ten fixed copies of each scan.

The paper's network finds only grey and white matter. This one also finds the other structures, so that the participant
level can use it. The paper names no optimiser, width or batch. A batch of one brain teaches batch norm to level each
brain by itself, which it cannot do in use, so a batch has a block from each of several.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd
import torch
from scipy import linalg
from torch.nn import functional
from tqdm import tqdm

from bids_app.anatomy import segmentation
from bids_app.image.sampling import sample
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.inference import features_of, lattice
from bids_app.schema import labels
from bids_app.stats.overlap import class_dice
from bids_app.training.anatomy import mean_intensities
from bids_app.training.augment import Rng
from bids_app.training.brains import LabelledBrain, partial_volumes
from bids_app.training.losses import soft_dice
from bids_app.training.samples import Sample

COARSENING = 2
COPIES = 5  # moved, and as many with shifted intensities
BLOCKS, SIDE = 4, 32  # a batch, in voxels of 2 mm
TISSUES = [labels.CORTEX, labels.WHITE]


class ParkTask:
    def __init__(
        self,
        training: Sequence[Sample],
        validation: Sequence[Sample],
        load: Callable[[Sample], LabelledBrain],
        statistics: dict[str, float] | None,
        *,
        width: int,
        augmented: bool,
    ) -> None:
        widths = [width * 2**level for level in range(4)]
        self.architecture = Architecture(1, len(labels.STRUCTURES), widths, (3, 3, 3, 3), "paper", COARSENING)
        scans = [load(own) for own in tqdm(training, "Preparing scans")]
        self.training = [Copies(scan) for scan in scans]
        self.validation = [Copies(load(own)) for own in validation]
        self.augmented = augmented
        self.statistics = statistics or asdict(mean_intensities(scans, training, self.architecture))

    def loss(self, network: Network, rng: Rng, mature: bool) -> torch.Tensor:
        blocks = []
        for index in np.resize(rng.permutation(len(self.training)), BLOCKS).tolist():
            scan, copy = self.training[index], int(rng.integers(2 * COPIES))
            points = scan.block(rng)
            blocks.append(scan.view(points, copy if self.augmented else None, np.random.default_rng([index, copy])))
        images, classes = map(torch.stack, zip(*blocks, strict=True))
        features = features_of(network, segmentation.scaled_intensity(images)[:, None])
        logits = network.head(features[(images > 0).to(features.device)])
        classes = classes[images > 0].to(logits.device)
        overlap = soft_dice(logits.softmax(dim=1), functional.one_hot(classes, logits.shape[1]).to(logits))
        return 1 - (overlap[TISSUES].mean() + overlap.mean()) / 2 + _naming_loss(logits, classes) / 2

    def validate(self, network: Network) -> dict[str, float]:
        """At 2 mm, as in the paper."""
        rows = [class_dice(coarse_classes(network, own.image), coarse_labels(own.classes)) for own in self.validation]
        return pd.DataFrame(rows).mean().add_suffix("_dice").to_dict()


class Copies:
    """A brain with its maximum at 1, and its classes, at 1 mm."""

    def __init__(self, scan: LabelledBrain) -> None:
        brain = scan.brain.data
        self.image, self.classes = brain / brain.max(), scan.classes

    def block(self, rng: Rng) -> torch.Tensor:
        """The centres of SIDE³ coarse voxels. Blocks often lie at the array's edge, so that the rim is seen enough."""
        room = (np.array(self.image.shape) // COARSENING - SIDE).clip(min=0)
        return _centres((SIDE,) * 3) + COARSENING * torch.from_numpy(rng.integers(-6, room + 7).clip(0, room))

    def view(self, points: torch.Tensor, copy: int | None, rng: Rng) -> tuple[torch.Tensor, torch.Tensor]:
        """The image and the prevailing class at these points of one copy. Copy None is unchanged."""
        middle, shift = torch.tensor(self.image.shape) / 2, 0.0
        if copy is not None and copy < COPIES:
            turn = linalg.polar(np.eye(3) + rng.normal(0, 0.1, (3, 3)))[0]  # without its shear
            turn, move = (torch.from_numpy(own).float() for own in (turn, rng.normal(1, 0.1, 3)))
            points = (points - middle) @ turn.T + middle * move
        elif copy is not None:
            shift = float(np.clip(rng.normal(0, 5), -20, 20) / 255)
        image = sample(torch.from_numpy(self.image)[None], points)[0]
        return (image + shift).clamp(0, 1) * (image > 0), _prevailing(self.classes, points)


def coarse_labels(classes: np.ndarray) -> np.ndarray:
    """The class that prevails in each voxel of 2 mm."""
    return _prevailing(classes, _centres(tuple(size // COARSENING for size in classes.shape))).numpy()


@torch.inference_mode()
def coarse_classes(network: Network, image: np.ndarray) -> np.ndarray:
    """The network's answer on the grid of `coarse_labels`, for a 1 mm brain with its maximum at 1."""
    coarse = functional.avg_pool3d(torch.from_numpy(image)[None, None], COARSENING)
    logits = network.head(features_of(network, segmentation.scaled_intensity(coarse))[0])
    return (logits.argmax(dim=-1).cpu() * (coarse[0, 0] > 0)).numpy()


def _naming_loss(logits: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    """Cross-entropy among the classes that the paper lacks. Dice alone never revives one that has died out."""
    tissues = torch.tensor(TISSUES, device=logits.device)
    other = ~torch.isin(classes, tissues)
    among = logits[other].index_fill(1, tissues, -torch.inf)
    return functional.cross_entropy(among, classes[other], reduction="sum") / (other.sum() + 1)


def _centres(shape: tuple[int, ...]) -> torch.Tensor:
    return COARSENING * lattice(shape) + (COARSENING - 1) / 2


def _prevailing(classes: np.ndarray, points: torch.Tensor) -> torch.Tensor:
    return partial_volumes(torch.from_numpy(classes), points).max(dim=0).indices
