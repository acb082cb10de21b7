"""What the glioma network learns from: real scans, given more tumours, a scalp and a clinical scanner's faults."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from bids_app.image.sampling import sample
from bids_app.lesions import segmentation
from bids_app.lesions.symmetry import find_reflection
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.inference import features_of, transformed
from bids_app.training import augment
from bids_app.training.augment import Rng
from bids_app.training.flairs import LabelledFlair, prepare_flairs, tumour_dice
from bids_app.training.losses import soft_dice
from bids_app.training.samples import Sample

PATCH = (48, 48, 48)
SPACING_MM = segmentation.SPACING_MM["glioma", "default"]
FAR_MM = 20.0  # outside the brain
DICE_SMOOTHING = 150.0  # voxels
WITHOUT_TUMOUR = 0.12  # the share of patches from scans without one, if there are any


class GliomaTask:
    architecture = Architecture(inputs=3, outputs=1, widths=(16, 32, 64, 96), depths=(0, 1, 2, 2))

    def __init__(
        self, training: Sequence[Sample], validation: Sequence[Sample], form: str, statistics: dict[str, float] | None
    ) -> None:
        scans, self.validation, self.statistics = prepare_flairs(training, validation, "default", form, statistics)
        sources = [Source(scan) for scan in scans]
        self.donors = [source for source in sources if len(source.tumour_voxels)]
        self.others = [source for source in sources if not len(source.tumour_voxels)]
        self.skulls = [source for source in sources if source.has_skull]

    def loss(self, network: Network, rng: Rng, mature: bool) -> torch.Tensor:
        """Cross-entropy, and each patch's own Dice, so that a small tumour counts as much as a large one."""
        inputs, target = map(torch.stack, zip(*(self.example(rng) for _ in range(2)), strict=True))
        logits = network.head(features_of(network, inputs))[..., 0].flatten(1)
        p, target = logits.sigmoid(), target.flatten(1).to(logits.device)
        dice = soft_dice(p.T, target.T, DICE_SMOOTHING)
        return 1 - dice.mean() + 4 * functional.binary_cross_entropy_with_logits(logits, target)

    def validate(self, network: Network) -> dict[str, float]:
        return tumour_dice(self.validation, network)

    def example(self, rng: Rng) -> tuple[torch.Tensor, torch.Tensor]:
        """Until the last line, each array holds a patch and the one across the midline: (2, x, y, z)."""
        hosts = self.others if rng.random() < WITHOUT_TUMOUR else self.donors
        host = _any(rng, hosts or self.donors or self.others)
        grafted = bool(self.donors) and rng.random() < 0.3
        on_tumour = len(host.tumour_voxels) and not grafted and rng.random() < 0.65
        points = host.points(rng, host.tumour_voxels if on_tumour else host.brain_voxels)
        image, tumour, halo, depth = sample(host.channels, points)
        depth = depth - FAR_MM
        if rng.random() < 0.3:  # a fainter or brighter tumour
            image = image + halo * (image - 1).clamp(min=0) * rng.uniform(-0.2, 0.35)
        if grafted:
            image, tumour = _with_graft(rng, image, tumour, depth, points, _any(rng, self.donors))
        if rng.random() < 0.3:
            image = _with_plaques(rng, image, tumour, depth)
        if rng.random() < 0.3 and not tumour.any():  # raters count a band that joins a tumour as part of it
            image = _with_bands(rng, image, depth)
        if rng.random() < 0.25:
            image = _with_bright_edge(rng, image, tumour, depth)
        if host.has_skull or rng.random() < 0.55:
            if not host.has_skull:
                real = self.skulls and rng.random() < 0.6
                scalp = _any(rng, self.skulls).scalp(rng, points - host.centre, depth) if real else _scalp(rng, depth)
                image = image + scalp * (0.5 - depth / SPACING_MM).clamp(0, 1)
            margin = rng.uniform(0, 4) + rng.uniform(0, 4.5) * augment.smooth_noise(rng, PATCH, 5, 2)
            depth = depth + margin.clamp(min=-2)  # in a mask that keeps some of the scalp
        image = _acquired(rng, image)
        apart_mm = (points[0] - points[1]).norm(dim=-1) * SPACING_MM
        here, opposite = image * (depth > 0)
        return segmentation.network_input(here, opposite, apart_mm), tumour[0]


class Source:
    """One scan, ready to be sampled."""

    def __init__(self, scan: LabelledFlair) -> None:
        brain, self.has_skull = scan.brain.on(scan.brain.grid.widened(6)), scan.head is not scan.brain
        tumour, inside = scan.tumour.on(brain.grid).data, scan.mask.on(brain.grid).data > 0.5
        depth = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)
        depth = SPACING_MM * (depth - np.sign(depth) / 2)
        halo = (2 * ndimage.gaussian_filter(tumour, 1.5)).clip(max=1)
        channels = [scan.head.on(brain.grid).data, tumour, halo, (depth + FAR_MM).clip(min=0)]
        self.channels = torch.from_numpy(np.stack(channels)).float()
        self.reflection = np.linalg.inv(brain.affine) @ find_reflection(brain) @ brain.affine
        self.tumour_voxels, self.brain_voxels = np.argwhere(tumour > 0.5), np.argwhere(depth > 6)
        self.centre = torch.from_numpy(self.brain_voxels.mean(axis=0)).float()

    def scalp(self, rng: Rng, offsets: torch.Tensor, depth: torch.Tensor) -> torch.Tensor:
        """What this head has in the same direction from its centre as another's voxels, and as far out."""
        near, scalp = (depth < SPACING_MM) & (depth > -14), torch.zeros_like(depth)
        points = self.centre + offsets[near] @ augment.random_matrix(rng, degrees=8, zoom=0, stretch=0).T
        outwards = functional.normalize(points - self.centre, dim=-1)
        for _ in range(2):
            own = sample(self.channels[3:], points)[0] - FAR_MM
            points = points + outwards * ((own - depth[near]) / SPACING_MM)[:, None]
        scalp[near] = sample(self.channels[:1], points)[0] * rng.uniform(0.7, 1.7)
        return scalp

    def points(self, rng: Rng, centres: np.ndarray) -> torch.Tensor:
        """Where the voxels of a patch come from, and those across a slightly misplaced midline."""
        centre = centres[rng.integers(len(centres))]
        centre = centre + 0.2 * (np.array(self.channels.shape[1:]) / 2 - centre) + rng.normal(0, 5, 3)
        matrix = augment.random_matrix(rng, degrees=12, zoom=0.1, stretch=0.06)
        matrix[:, 0] *= rng.choice((-1, 1))
        offsets = augment.warped_lattice(rng, PATCH, matrix, rng.uniform(0, 2), knots=4)
        points = torch.from_numpy(centre).float() + offsets
        return torch.stack(
            [points, transformed(self.reflection, points) + torch.from_numpy(rng.normal(0, 0.7, 3)).float()]
        )


def _any(rng: Rng, sources: list[Source]) -> Source:
    return sources[rng.integers(len(sources))]


def _with_graft(
    rng: Rng, image: torch.Tensor, tumour: torch.Tensor, depth: torch.Tensor, points: torch.Tensor, donor: Source
) -> tuple[torch.Tensor, torch.Tensor]:
    """Add another scan's tumour, turned and mostly smaller, where there is tissue."""
    tissue = (depth[0] > 8).nonzero()
    if not len(tissue):
        return image, tumour
    site = points[0][*tissue[rng.integers(len(tissue))]]
    matrix = augment.random_matrix(rng, degrees=90, zoom=0.25, stretch=0.12) * 1.3
    places = (points - site) @ matrix.T + torch.from_numpy(donor.tumour_voxels.mean(axis=0)).float()
    theirs, inside, halo = sample(donor.channels[:3], places)
    room = ((image - 0.55) / 0.25).clamp(0, 1) * (depth > 0) * (1 - tumour)
    graft = theirs.clamp(max=1) + (theirs - 1).clamp(min=0) * rng.uniform(0.8, 1.2)
    weight = torch.maximum(inside, (2 * halo - 1).clamp(0, 1) * (theirs > 0.9)) * room
    return image.lerp(graft, weight), tumour + inside * room


def _with_plaques(rng: Rng, image: torch.Tensor, tumour: torch.Tensor, depth: torch.Tensor) -> torch.Tensor:
    """Add small bright spots to deep tissue on both sides, as in ageing and multiple sclerosis. They are no tumour."""
    field = augment.smooth_noise(rng, PATCH, int(rng.integers(12, 22)), 2)
    spots = ((field - rng.uniform(1.1, 1.8)) * 4).clamp(0, 1) * ((depth - 14) / 6).clamp(0, 1) * (image > 0.8)
    return image + spots * (1 - tumour) * rng.uniform(0.2, 0.7)


def _with_bands(rng: Rng, image: torch.Tensor, depth: torch.Tensor) -> torch.Tensor:
    """Add confluent vascular lesions along the ventricles of both sides."""
    near = augment.blurred(((image < 0.6) & (depth > 24)).float(), rng.uniform(1.5, 3))
    field = (near + 1e-4).log() + rng.uniform(2, 3.5) + 0.7 * augment.smooth_noise(rng, PATCH, 10, 2)
    bands = field.clamp(0, 1) * ((depth - 16) / 6).clamp(0, 1) * (image > 0.75)
    return image + bands * (rng.uniform(1.25, 1.7) - image.clamp(min=1)).clamp(min=0)


def _with_bright_edge(rng: Rng, image: torch.Tensor, tumour: torch.Tensor, depth: torch.Tensor) -> torch.Tensor:
    """Brighten parts of the brain's edge, as a coil or the air of a sinus does."""
    gain = rng.uniform(0.1, 0.45) * augment.smooth_noise(rng, PATCH, int(rng.integers(3, 7)), 2).clamp(0, 1.5)
    return image * (1 + gain * (-depth.clamp(min=0) / rng.uniform(3, 12)).exp() * (1 - tumour))


def _scalp(rng: Rng, depth: torch.Tensor) -> torch.Tensor:
    """Layers of CSF, bone, marrow and fat."""
    knots = np.cumsum([0, *rng.uniform((0.5, 1, 1, 1, 2), (3, 3, 3, 3, 5))])
    levels = rng.uniform((0.2, 0.05, 0.05, 0.1, 0.05, 0.5), (0.7, 0.9, 0.4, 1.6, 0.6, 2.4))
    texture = (rng.uniform(0.1, 0.5) * augment.smooth_noise(rng, PATCH, 12, 2)).exp()
    return torch.from_numpy(np.interp(-depth, knots, levels)).float() * texture


def _acquired(rng: Rng, image: torch.Tensor) -> torch.Tensor:
    """Another scanner's slices, contrast, bias and noise."""
    if rng.random() < 0.35:
        axis, mm = int(rng.choice(3, p=(0.15, 0.15, 0.7))), rng.uniform(3, 7)
        image = _sliced(image, axis, mm / SPACING_MM)
    elif rng.random() < 0.6:  # sampling blurred it
        image = image + rng.uniform(0, 1.2) * (image - augment.blurred(image, 0.7))
    image = image.clamp(min=0) ** float(np.exp(rng.normal(0, 0.15))) * float(np.exp(rng.normal(0, 0.025)))
    image = torch.stack([augment.biased(rng, side, 0.07) for side in image])
    return (image + 0.06 * rng.random() ** 2 * augment.white_noise(rng, image.shape)).abs()


def _sliced(image: torch.Tensor, axis: int, voxels: float) -> torch.Tensor:
    """Averaged into thick slices, and interpolated back."""
    shape = list(PATCH)
    shape[axis] = round(shape[axis] / voxels)
    return functional.interpolate(functional.interpolate(image[None], shape, mode="area"), PATCH, mode="trilinear")[0]
