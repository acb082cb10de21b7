"""The recipe of Korfiatis et al.: 600,000 fixed patches of 10 x 10 pixels, and cross-entropy.

The paper names no width, optimiser or share of tumour patches.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch.nn import functional

from bids_app.lesions.segmentation import scaled_intensity
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.autoencoder import SIDE
from bids_app.networks.inference import features_of
from bids_app.training.augment import Rng
from bids_app.training.flairs import LabelledFlair, prepare_flairs, tumour_dice
from bids_app.training.samples import Sample

PATCHES, BATCH = 600_000, 512
TUMOUR_WEIGHT = 2  # how much likelier a patch is to be centred on a voxel of tumour than on another


class KorfiatisTask:
    architecture = Architecture(1, 2, (16, 32, 32, 32, 32, 32, 32), (1,) * 7, "paper", dimensions=2)

    def __init__(
        self, training: Sequence[Sample], validation: Sequence[Sample], form: str, statistics: dict[str, float] | None
    ) -> None:
        scans, self.validation, self.statistics = prepare_flairs(training, validation, "paper", form, statistics)
        rng = np.random.default_rng(0)
        self.patches = torch.cat([_patches(rng, scan, PATCHES // len(scans)) for scan in scans])

    def loss(self, network: Network, rng: Rng, mature: bool) -> torch.Tensor:
        image, tumour = self.patches[rng.integers(len(self.patches), size=BATCH)].unbind(1)
        logits = network.head(features_of(network, scaled_intensity(image)[:, None, ..., None]))
        return functional.cross_entropy(logits.flatten(0, 3), tumour.flatten().long().to(logits.device))

    def validate(self, network: Network) -> dict[str, float]:
        return tumour_dice(self.validation, network)


def _patches(rng: Rng, scan: LabelledFlair, count: int) -> torch.Tensor:
    """(count, image and tumour, x, y), centred in the brain."""
    brain, tumour = scan.brain.data, scan.tumour.on(scan.brain.grid, "nearest").data
    weights = np.where(tumour, TUMOUR_WEIGHT, 1.0) * (brain > 0)
    x, y, z = np.unravel_index(rng.choice(brain.size, count, p=weights.ravel() / weights.sum()), brain.shape)
    padded = np.pad(np.stack([brain, tumour], axis=-1), [(SIDE // 2,) * 2] * 2 + [(0, 0)] * 2)
    return torch.from_numpy(sliding_window_view(padded, (SIDE, SIDE, 1, 1))[x, y, z, ..., 0, 0])
