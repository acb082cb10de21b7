"""What the parcel network learns from: the labels' own tissue shapes, bent at random."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional
from tqdm import tqdm

from bids_app.anatomy import parcellation
from bids_app.anatomy.parcellation import HEMISPHERE, PARCELS
from bids_app.errors import UsageError
from bids_app.image.sampling import sample
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.inference import features_of, transformed
from bids_app.schema import labels
from bids_app.stats.overlap import mean_dice
from bids_app.training import augment
from bids_app.training.augment import Rng
from bids_app.training.brains import LabelledBrain, prepare
from bids_app.training.samples import Sample

POINTS = 60_000  # tried in each hemisphere; those that fall in tissue are scored
PAIRED = [structure for structure in labels.STRUCTURES if structure.left != structure.right]
SIDE_IDS = (
    [*labels.LEFT_PARCEL_IDS, *(structure.left for structure in PAIRED)],
    [*labels.RIGHT_PARCEL_IDS, *(structure.right for structure in PAIRED)],
)


class ParcelTask:
    architecture = Architecture(inputs=6, outputs=PARCELS + 1, widths=(16, 32, 64, 96), depths=(0, 1, 2, 2))

    def __init__(self, training: Sequence[Sample], validation: Sequence[Sample]) -> None:
        self.statistics: dict[str, float] = {}
        self.shapes = [_Shape(_prepared(scan)) for scan in tqdm(training, "Preparing scans")]
        self.validation = [_prepared(scan) for scan in validation]

    def loss(self, network: Network, rng: Rng, mature: bool) -> torch.Tensor:
        examples = [self.shapes[rng.integers(len(self.shapes))].draw(rng, side) for side in (0, 1)]
        features = features_of(network, torch.stack([inputs for inputs, _, _ in examples]))
        features.register_hook(torch.Tensor.contiguous)  # keeps the backward pass channels-last, which is faster
        features = features.movedim(-1, 1)
        sampled = [_grid_sample(half, points).T for half, (_, points, _) in zip(features, examples, strict=True)]
        logits = network.head(torch.cat(sampled)).cpu()
        codes = torch.cat([codes for _, _, codes in examples])
        side_loss = functional.binary_cross_entropy_with_logits(logits[:, PARCELS], (codes > 0).float())
        in_parcel = (codes > 0) & (codes <= PARCELS)
        log_p, target = (
            logits[in_parcel, :PARCELS].log_softmax(dim=1),
            functional.one_hot(codes[in_parcel] - 1, PARCELS),
        )
        overlap = (2 * (log_p.exp() * target).sum(0) + 1) / ((log_p.exp() + target).sum(0) + 1)
        return -(log_p * target).sum(1).mean() + 1 - overlap.mean() + 3 * side_loss

    def validate(self, network: Network) -> dict[str, float]:
        """Given the labels' own cortex."""
        rows = []
        for scan in self.validation:
            cortex = np.isin(scan.ids, list(labels.PARCEL_NAMES))
            parcels = parcellation.parcellate(scan.head.like(scan.classes), scan.to_template, cortex, network)
            ids = scan.ids[cortex]
            rows.append((mean_dice(parcels, ids, labels.PARCEL_NAMES), np.mean(parcels // 1000 == ids // 1000)))
        return dict(zip(("parcel_dice", "side_accuracy"), np.mean(rows, axis=0).tolist(), strict=True))


def _prepared(labelled: Sample) -> LabelledBrain:
    scan, ids = labelled.load()
    if missing := set(labels.PARCEL_NAMES) - set(np.unique(ids.data)):
        raise UsageError(f"{labelled.labels}: {len(missing)} of the 68 Desikan-Killiany parcels are missing")
    return prepare(scan, ids)


class _Shape:
    def __init__(self, scan: LabelledBrain) -> None:
        self.shapes, shapes_affine = parcellation.tissue_shapes(scan.head.like(scan.classes))
        self.from_template = np.linalg.inv(scan.to_template @ shapes_affine)
        self.shapes_to_ids = np.linalg.inv(scan.head.affine) @ shapes_affine
        codes = np.zeros(labels.MAX_ID + 2, np.float32)  # parcels first; negative on the right
        for sign, ids in zip((1, -1), SIDE_IDS, strict=True):
            codes[ids] = sign * np.arange(1, len(ids) + 1)
        self.codes = torch.from_numpy(codes.take(scan.ids, mode="clip"))[None]

    def draw(self, rng: Rng, side: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """A hemisphere, points in its tissue, and their codes: positive on this side."""
        size = torch.tensor(HEMISPHERE.shape)
        bent = augment.warped_lattice(rng, HEMISPHERE.shape, augment.random_matrix(rng, 3, 0.03, 0.03), 1.0, knots=5)
        bent += rng.uniform(0, 0.7) * augment.smooth_noise(rng, HEMISPHERE.shape, 11, 3).movedim(0, -1)
        bent += (size - 1) / 2 + torch.from_numpy(rng.normal(0, 0.7, 3)).float()
        source = transformed(self.from_template @ parcellation.MIRRORS[side] @ HEMISPHERE.affine, bent)
        shapes = sample(self.shapes, source)
        shapes[0] = shapes[0] ** rng.uniform(0.7, 1.5) * rng.uniform(0.85, 1.1)  # thinner or thicker cortex
        if rng.random() < 0.2:
            shapes *= 1 - augment.blobs(rng, HEMISPHERE.shape, 6)  # lost tissue
        points = torch.from_numpy(rng.random((POINTS, 3), np.float32)) * (size - 1)
        voxels = transformed(self.shapes_to_ids, sample(source.movedim(-1, 0), points).T)
        codes = _grid_sample(self.codes, voxels, "nearest")[0].long() * (1, -1)[side]
        return parcellation.network_input(shapes), points[codes != 0], codes[codes != 0]


def _grid_sample(channels: torch.Tensor, points: torch.Tensor, mode: str = "bilinear") -> torch.Tensor:
    """As `sample`, on any device and with gradients."""
    size = torch.tensor(channels.shape[1:], device=channels.device)
    unit = ((2 * points.to(channels.device) + 1) / size - 1).flip(-1).reshape(1, 1, 1, -1, 3)
    return functional.grid_sample(channels[None], unit, mode, align_corners=False).reshape(-1, *points.shape[:-1])
