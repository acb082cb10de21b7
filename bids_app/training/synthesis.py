"""Heads of any contrast, painted from whole-head label maps (after Billot et al. 2023)."""

import numpy as np
import torch
from scipy import ndimage

from bids_app.schema import labels
from bids_app.training.augment import Rng
from bids_app.volume import Volume

EXTRACEREBRAL_CSF = 24
FIRST_EXTRACRANIAL = 500

# Material: its ids in the label maps, then the range of its intensity in T1w and in FLAIR.
MATERIALS = {
    "air": ((0,), (0, 0.03), (0, 0.03)),
    "fluid": ((4, 5, 14, 15, 24, 43, 44, 72, 506), (0.05, 0.35), (0.02, 0.3)),
    "grey": ((3, 42, 8, 47, 17, 53, 18, 54, 11, 50, 26, 58, 136, 137, 163, 164), (0.45, 0.8), (0.85, 1.1)),
    "deep grey": ((10, 49, 12, 51, 30, 62), (0.7, 0.9), (0.7, 0.95)),
    "white": ((2, 41, 7, 46, 13, 52, 16, 28, 60, 85, 512, 530), (0.95, 1.05), (0.6, 0.85)),
    "lesion": ((25, 57), (0.5, 0.85), (1.0, 1.6)),
    "vessel": ((502, 514), (0.15, 0.9), (0.02, 0.5)),
    "soft tissue": ((507, 508, 509), (0.4, 1.0), (0.25, 0.9)),
    "skin": ((511,), (0.5, 1.8), (0.2, 1.6)),
    "bone": ((515,), (0.03, 0.3), (0.02, 0.2)),
    "marrow": ((516,), (0.2, 1.4), (0.1, 1.1)),
}
T1W_RANGES, FLAIR_RANGES = (np.array([material[column] for material in MATERIALS.values()]) for column in (1, 2))


def to_materials(ids: np.ndarray) -> np.ndarray:
    table = np.full(labels.MAX_ID + 1, list(MATERIALS).index("soft tissue"), np.uint8)
    for index, (members, _, _) in enumerate(MATERIALS.values()):
        table[list(members)] = index
    return table.take(ids, mode="clip")


def material_fractions(ids: Volume) -> torch.Tensor:
    """(x, y, z, materials) partial volumes at 2 mm, in 255ths."""
    materials = to_materials(ids.data)
    fractions = [ids.like(materials == index).at_spacing(2).data for index in range(len(MATERIALS))]
    return torch.from_numpy((255 * np.stack(fractions, axis=-1)).round().astype(np.uint8))


def random_contrast(rng: Rng) -> torch.Tensor:
    """An intensity for each material: like T1w, like FLAIR, or like nothing in particular."""
    ranges = (T1W_RANGES, FLAIR_RANGES, np.tile([0.0, 1.0], (len(MATERIALS), 1)))[rng.choice(3, p=(0.45, 0.25, 0.3))]
    levels = rng.uniform(*ranges.T)
    levels[0] *= rng.random() ** 4  # air is usually dark
    return torch.from_numpy(levels).float()


def shrunken(tissue: np.ndarray, mm: float) -> np.ndarray:
    """A 1 mm mask without its outer `mm`."""
    return tissue & (
        ndimage.gaussian_filter(tissue.astype(np.float32), mm, truncate=3) > 0.84
    )  # one SD below a surface


def paint_t1w(ids: Volume, rng: Rng, *, csf: float | None = None) -> Volume:
    """A plain T1w image of a label map, with white matter at 1. With `csf`, that level fills the whole skull."""
    image = rng.uniform(*T1W_RANGES.T).astype(np.float32)[to_materials(ids.data)]
    if csf is not None:
        image[(ids.data == EXTRACEREBRAL_CSF) | (labels.to_classes(ids.data) != labels.OUTSIDE)] = csf
    return ids.like(ndimage.gaussian_filter(image, 0.6))
