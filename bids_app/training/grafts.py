"""Simulated white-matter lesions, in painted or real FLAIR."""

from functools import partial

import numpy as np
import torch

from bids_app.schema import labels
from bids_app.training.augment import Rng, blurred, filtered, gaussian_matrix
from bids_app.training.hosts import PATCH, Patch, Shapes
from bids_app.training.textures import ramp, texture

EDGE = 0.45  # of a lesion's full contrast, where raters outline it


def add_lesions(rng: Rng, patch: Patch, shapes: Shapes, slice_mm: float) -> None:
    """Vascular lesions, those of multiple sclerosis, and a label map's own. `slice_mm` is the patch's."""
    noise = partial(texture, rng, PATCH)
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
    profile = profile.maximum(ramp(blurred(drawn, rng.uniform(0.6, 1.2)), 0, 0.8))
    if slice_mm > 1.5:
        profile = filtered(profile, [*map(np.eye, PATCH[:2]), gaussian_matrix(PATCH[2], 0.4 * slice_mm)])

    room = ramp(patch.white, 0.3, 0.7) * (1 - patch.lesion)
    grain = rng.uniform(0, 0.2) * noise(6) + rng.uniform(0, 0.15) * noise(1.8)
    level = 1 + np.exp(rng.uniform(np.log(0.35), np.log(1.15))) * grain.exp()
    halo = rng.uniform(0, 0.45) * blurred(profile * room, 3)
    patch.image += profile.maximum(halo) * room * (level - blurred(patch.image, 1).clamp(min=1)).clamp(min=0)
    lesion = ramp(profile, EDGE - 0.08, EDGE + 0.08) * room
    if rng.random() < 0.15:  # lacunes
        cavity = ramp(noise(2.5), 1.9, 2.3) * ramp(blurred(lesion, 1.5), 0.6, 0.9)
        patch.image, lesion = patch.image * (1 - 0.85 * cavity), lesion * (1 - cavity)
    patch.lesion = patch.lesion + lesion
