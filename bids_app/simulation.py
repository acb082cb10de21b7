"""Simulated heads, made from Nilearn's bundled template, for the demo and the tests."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from nibabel import affines
from scipy import ndimage

from bids_app.image.morphology import filled, largest_component
from bids_app.image.sampling import sample
from bids_app.io.images import load_volume
from bids_app.io.templates import bundled_template
from bids_app.training import augment
from bids_app.volume import Grid, Volume

SHAPE = (170, 206, 174)
SHRINK = 1.14  # the template is larger than a usual head
# Millimetres outside the brain, and the intensity there: CSF, skull with marrow, scalp, air.
LAYERS = ((0, 0.2), (3, 0.15), (4, 0.06), (6, 0.35), (8, 0.06), (10, 0.6), (12, 1.3), (14, 0.6), (16, 0))
TEMPORAL_MM, TEMPORAL_REACH_MM = (56, -14, -18), (26, 42, 24)  # of the right lobe in the template
FLAIR_GREY, FLAIR_LESION, FLAIR_SLICE_MM = 1.25, 1.7, 3


@dataclass(frozen=True)
class Scanner:
    gain: float = 400
    grey_white_ratio: float = 0.68
    noise: float = 0.02


@dataclass(frozen=True)
class _Anatomy:
    """Maps on the template's grid."""

    template: Volume
    tissue: np.ndarray  # the share of each voxel
    whiteness: np.ndarray  # of that tissue
    rim: np.ndarray  # the share that a millimetre of atrophy takes
    surround: np.ndarray  # the intensity of what is not tissue

    def head(self, grey: float, atrophy_mm: float | np.ndarray = 0) -> np.ndarray:
        tissue = self.tissue - atrophy_mm * self.rim
        return tissue * (grey + (1 - grey) * self.whiteness) + (1 - tissue) * self.surround


def simulate_head(seed: int, scanner: Scanner, atrophy_mm: float = 0, temporal_mm: float = 0, visit: int = 0) -> Volume:
    """A 1 mm T1w head. The seed sets its shape, and with the visit its position, bias field and noise.

    Atrophy moves the pial surface inwards: everywhere, and by up to `temporal_mm` more in the temporal lobes.
    """
    head = _anatomy().head(scanner.grey_white_ratio, atrophy_mm + temporal_mm * _temporal_lobes())
    return _scanned(head, seed, visit, scanner).quantised(1, np.int16)


def simulate_flair(seed: int, scanner: Scanner, lesion_mm: float) -> Volume:
    """That head in FLAIR, with thick slices and with lesions that reach about this far from the ventricles."""
    anatomy = _anatomy()
    reach = lesion_mm * (
        1 + 0.8 * augment.smooth_noise(np.random.default_rng(seed), anatomy.tissue.shape, 16)[0].numpy()
    )
    lesions = (reach - _from_ventricles()).clip(0, 1) * anatomy.whiteness
    head = _scanned(anatomy.head(FLAIR_GREY) + (FLAIR_LESION - 1) * lesions, seed, 0, scanner)
    slices = affines.from_matvec(np.diag([1, 1, FLAIR_SLICE_MM]), [0, 0, (FLAIR_SLICE_MM - 1) / 2])
    return head.on(Grid((*SHAPE[:2], SHAPE[2] // FLAIR_SLICE_MM), head.affine @ slices)).quantised(1, np.int16)


def _scanned(head: np.ndarray, seed: int, visit: int, scanner: Scanner) -> Volume:
    rng = np.random.default_rng(seed)
    bent = augment.warped_lattice(rng, SHAPE, augment.random_matrix(rng, 2, 0.015, 0.01) * SHRINK, 1.5, knots=5)
    if visit:
        rng = np.random.default_rng([seed, visit])
        bent = bent @ augment.random_matrix(rng, 1, 0, 0) + augment.white_noise(rng, (3,))
    image = sample(torch.from_numpy(head)[None], bent + (torch.tensor(head.shape) - 1) / 2)[0]
    image = augment.biased(rng, image, 0.12) + scanner.noise * augment.white_noise(rng, SHAPE)
    return _anatomy().template.like((scanner.gain * image.abs()).numpy())


@cache
def _anatomy() -> _Anatomy:
    """The template is an average of many people, so its edges are sharpened to those of a single brain."""
    template = load_volume(bundled_template())
    template = template.on(template.grid.crop((slice(6, 191), slice(4, 229), slice(-10, 180))))
    white = load_volume(bundled_template("wm")).on(template.grid).data
    level = template.data / np.median(template.data[white > 0.95 * white.max()])
    sharp = level + 1.0 * (level - ndimage.gaussian_filter(level, 2))
    tissue = np.clip((sharp - 0.48) / 0.14, 0, 1)
    whiteness = np.clip((level - 0.80) / 0.13, 0, 1)
    coarse = template.like(filled(level > 0)).at_spacing(2)
    distance = coarse.like(ndimage.gaussian_filter(ndimage.distance_transform_edt(coarse.data < 0.5, 2), 1.5))
    surround = np.interp(distance.on(template.grid).data, *np.transpose(LAYERS)).astype(np.float32)
    rim = (tissue - ndimage.minimum_filter(tissue, 3)) * (1 - whiteness)
    return _Anatomy(template, tissue, whiteness, rim, surround)


def _places() -> tuple[np.ndarray, ...]:
    """x, y and z in the template, ready to broadcast."""
    grid = _anatomy().template.grid
    return np.ix_(
        *(np.float32(grid.affine[axis, 3]) + np.arange(size, dtype=np.float32) for axis, size in enumerate(grid.shape))
    )


@cache
def _temporal_lobes() -> np.ndarray:
    x, y, z = _places()
    apart = zip((np.abs(x), y, z), TEMPORAL_MM, TEMPORAL_REACH_MM, strict=True)
    return np.exp(-(sum(((own - centre) / reach) ** 2 for own, centre, reach in apart) ** 2))


@cache
def _from_ventricles() -> np.ndarray:
    """Millimetres from the bodies and frontal horns of the lateral ventricles."""
    anatomy, (x, y, z) = _anatomy(), _places()
    fluid = (anatomy.tissue < 0.5) & (np.abs(x) < 32) & (y > -55) & (y < 38) & (z > 8) & (z < 34)
    coarse = anatomy.template.like(largest_component(fluid & (x > 3)) | largest_component(fluid & (x < -3))).at_spacing(
        2
    )
    return coarse.like(ndimage.distance_transform_edt(coarse.data < 0.5, 2)).on(anatomy.template.grid).data
