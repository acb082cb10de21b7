"""Simulated FLAIR: a brain painted from its labels, white-matter lesions, and what a scanner makes of both."""

import numpy as np
import torch

from bids_app.schema import labels
from bids_app.training import synthesis
from bids_app.training.augment import Rng
from bids_app.training.hosts import PATCH, Patch, Shapes
from bids_app.training.textures import filtered, gaussian_matrix, ramp, smoothed, texture

# Intensity on a scale from white matter (0) to cortex (1): its mean and SD.
GREYNESS = {
    "Cerebral-Cortex": (1, 0),
    "Cerebellum-Cortex": (0.8, 0.4),
    "Cerebellum-White-Matter": (0.2, 0.3),
    "Brain-Stem": (0.2, 0.3),
    "VentralDC": (0.1, 0.3),
    "Thalamus": (0.4, 0.3),
    "Caudate": (0.8, 0.3),
    "Accumbens-area": (1.1, 0.3),
    "Putamen": (0.4, 0.5),
    "Pallidum": (-0.7, 0.5),
    "Hippocampus": (1.35, 0.35),
    "Amygdala": (1.25, 0.3),
}
FLUIDS = [labels.CLASS[name] for name in ("Lateral-Ventricle", "Inf-Lat-Vent", "3rd-Ventricle", "4th-Ventricle")]
EDGE = 0.45  # of a lesion's full contrast, where raters outline it
IN_SLICE = 0.39  # the share of a thick slice from which it counts as lesion. This keeps the volume of real shapes


def paint(rng: Rng, patch: Patch) -> None:
    """Normal FLAIR, with all that is bright without being lesion."""

    def noise(sigma: float) -> torch.Tensor:
        return texture(rng, PATCH, sigma)

    classes, cortex, csf = patch.classes.round().long(), rng.uniform(0.05, 0.42), 0.03 + 0.45 * rng.random() ** 2
    greyness = np.zeros(len(labels.STRUCTURES))
    greyness[[labels.CLASS[name] for name in GREYNESS]] = rng.normal(*np.transpose(list(GREYNESS.values())))
    grey = smoothed(_lookup(greyness, classes), rng.uniform(0.4, 1.0))
    brain = 1 + grey * (cortex + rng.uniform(0.02, 0.07) * (noise(6) + noise(14)))
    brain += rng.uniform(0.01, 0.05) * noise(6) + rng.uniform(0, 0.035) * noise(2.5) + rng.uniform(0, 0.03) * noise(1.2)
    brain += rng.uniform(-0.03, 0.14) * ramp(patch.wall + 5 * noise(6), 20, 4) * ramp(patch.interior, 0.6, 1)

    near = smoothed(patch.ventricle, rng.uniform(0.7, 1.2))
    lining = ramp(near, 0.02, 0.25) * (rng.uniform(-0.2, 0.55) + 0.2 * noise(6)).clamp(min=0)
    septum = ramp(smoothed(patch.ventricle, 3), 0.3, 0.5) * ramp(patch.places[..., 0].abs(), 9, 5)
    brain += torch.maximum(lining * (0.4 + 0.6 * patch.white), septum * rng.uniform(0, 0.7))
    if rng.random() < 0.3:  # perivascular spaces
        brain *= 1 - ramp(noise(0.8) + 0.4 * noise(6), 2.4, 3.4) * (classes != labels.CORTEX)

    ids = np.r_[:200, 755 - np.arange(200, 256)]
    around = 1.4 * rng.uniform(*synthesis.FLAIR_RANGES.T)
    around[list(synthesis.MATERIALS).index("fluid")] = csf
    fluid = _lookup(around[synthesis.to_materials(ids)], patch.ids.round().long()) * (0.2 * noise(1.2)).exp()
    plexus = rng.uniform(0.5, 1.5) * (1 + 0.3 * noise(1.2))
    fluid = fluid.where(classes != labels.CLASS["choroid-plexus"], plexus)
    if rng.random() < 0.4:  # flow, and plexus that the labels miss
        flow = ramp(noise(2.5) + noise(6) + 0.4 * noise(0.8), 1.2, rng.uniform(1.8, 3.5))
        fluid = fluid.lerp(torch.tensor(rng.uniform(0.8, 1.9)), flow * (1 - ramp(near, 0.9, 0.6) * patch.ventricle))
    tissue = np.ones(len(labels.STRUCTURES))
    tissue[[labels.OUTSIDE, labels.CLASS["choroid-plexus"], *FLUIDS]] = 0
    patch.image = fluid.lerp(brain, _lookup(tissue, classes))


def add_lesions(rng: Rng, patch: Patch, shapes: Shapes, slice_mm: float) -> None:
    """Vascular lesions, those of multiple sclerosis, and a label map's own. `slice_mm` is the patch's."""

    def noise(sigma: float) -> torch.Tensor:
        return texture(rng, PATCH, sigma)

    profile = torch.zeros(PATCH)  # the share of the full contrast
    if rng.random() < 0.45:  # caps and bands, which spread from the ventricles and mostly spare the callosum
        x, y, _ = patch.places.abs().unbind(-1)
        reach = np.exp(rng.uniform(0.8, 2.7)) * (0.35 * noise(14) + 0.25 * noise(6)).exp() * (0.7 + y / 70)
        reach *= ramp(x, rng.uniform(-8, 6), 14)
        beyond = patch.wall - reach - rng.uniform(0.05, 0.25) * reach.clamp(max=10) * (noise(2.5) + 0.5 * noise(1.2))
        profile = (EDGE - beyond / rng.uniform(1.5, 6)).clamp(0, 1) * ramp(reach, 2, 3.5)
    for sigma, lowest, chance in ((1.2, 2.5, 0.3), (1.8, 2.0, 0.4), (2.5, 1.6, 0.3), (6, 0.7, 0.12)):  # spots, patches
        if rng.random() < chance:
            field = noise(sigma) + 0.3 * noise(14 if sigma < 6 else 1.8) - lowest - rng.uniform(0, 1.1)
            profile = profile.maximum((EDGE + field * rng.uniform(0.7, 2.2)).clamp(0, 1))
    profile *= ramp(patch.interior, lowest := rng.uniform(0.45, 0.8), lowest + 0.18)  # the U-fibres are spared
    own = patch.classes.round() == labels.HYPOINTENSITY
    drawn = own.float().maximum(shapes.at(rng, patch.places)) if shapes.masks and rng.random() < 0.35 else own.float()
    profile = profile.maximum(ramp(smoothed(drawn, rng.uniform(0.6, 1.2)), 0, 0.8))
    if slice_mm > 1.5:
        profile = filtered(profile, [*map(np.eye, PATCH[:2]), gaussian_matrix(PATCH[2], 0.4 * slice_mm)])

    room = ramp(patch.white, 0.3, 0.7) * (1 - patch.lesion)
    grain = rng.uniform(0, 0.2) * noise(6) + rng.uniform(0, 0.15) * noise(1.8)
    level = 1 + np.exp(rng.uniform(np.log(0.35), np.log(1.15))) * grain.exp()
    halo = rng.uniform(0, 0.45) * smoothed(profile * room, 3)
    patch.image += profile.maximum(halo) * room * (level - smoothed(patch.image, 1).clamp(min=1)).clamp(min=0)
    lesion = ramp(profile, EDGE - 0.08, EDGE + 0.08) * room
    if rng.random() < 0.15:  # lacunes
        cavity = ramp(noise(2.5), 1.9, 2.3) * ramp(smoothed(lesion, 1.5), 0.6, 0.9)
        patch.image, lesion = patch.image * (1 - 0.85 * cavity), lesion * (1 - cavity)
    patch.lesion = patch.lesion + lesion


def scanned(rng: Rng, patch: Patch, *, slice_mm: float, painted: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The image, and (x, y, z, 4): the network's three targets and the weight. `slice_mm` is the patch's own."""
    take, restore = [np.eye(size) for size in PATCH], [np.eye(size) for size in PATCH]
    sliced = slice_mm < 3 and rng.random() < 0.55
    if sliced:
        axis = int(rng.choice(3, p=(0.1, 0.1, 0.8)))
        take[axis], restore[axis] = _slices(rng, PATCH[axis], rng.uniform(2, 8.2))
    sigma, sharpening = rng.uniform(0.4, 0.85) if painted else rng.uniform(0.1, 0.6), rng.uniform(-1, 1.2)
    spreads = [gaussian_matrix(size, sigma) for size in PATCH]
    spreads = [own + max(sharpening, 0) * (own - gaussian_matrix(len(own), 1) @ own) for own in spreads]
    image = filtered(patch.image, [first @ second for first, second in zip(take, spreads, strict=True)])
    noise = 0.1 * rng.random() ** 2 * (0.6 if sliced or slice_mm > 3 else 1) + 0.015 * painted
    image = filtered((image + noise * texture(rng, image.shape, float(rng.choice((0, 0.6))))).abs(), restore)

    first_pass = rng.random() < 0.12  # whose white matter is not yet at 1
    gain = rng.uniform(0.75, 1.15) if first_pass else np.exp(rng.normal(0, 0.025))
    image = image ** float(np.exp(rng.normal(0, 0.06 if painted else 0.2)))
    image *= gain * (rng.uniform(0, 0.05) * texture(rng, PATCH, 14)).exp()
    margin = rng.normal(0, 1.2) + rng.uniform(0, 2) * texture(rng, PATCH, 14)
    inside = patch.outside < (margin if painted else margin.clamp(min=0) * (patch.image > 0.03)) + 0.5

    targets = [patch.lesion, patch.white, patch.ventricle, patch.weight]
    if sliced:
        lesion, *others = (filtered(own, take) for own in targets)
        targets = [filtered(own, restore) for own in (ramp(lesion, IN_SLICE - 0.1, IN_SLICE + 0.1), *others)]
    return image.clamp(min=0.02) * inside, torch.stack(targets, dim=-1).clamp_(0, 1)


def _slices(rng: Rng, size: int, mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that average voxels into slices this far apart, perhaps with gaps, and that interpolate them back."""
    distance = np.abs(np.arange(-rng.uniform(0, mm), size + mm, mm)[:, None].clip(0, size - 1) - np.arange(size))
    take, restore = (0.5 + mm * rng.uniform(0.75, 1.05) / 2 - distance).clip(0, 1), (1 - distance.T / mm).clip(min=0)
    return take / take.sum(axis=1, keepdims=True), restore / restore.sum(axis=1, keepdims=True)


def _lookup(table: np.ndarray, indices: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(table).float().take(indices)
