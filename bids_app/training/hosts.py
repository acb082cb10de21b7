"""The brains, real or only labelled, into which white-matter lesions are put. All are at 1 mm."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from nibabel import affines
from scipy import ndimage

from bids_app.errors import UnusableScanError
from bids_app.image.morphology import large_components
from bids_app.image.sampling import sample
from bids_app.lesions import wmh
from bids_app.networks.architecture import Network
from bids_app.networks.inference import lattice
from bids_app.schema import labels
from bids_app.training import augment
from bids_app.training.augment import Rng, filtered
from bids_app.training.flairs import LabelledFlair
from bids_app.training.samples import envelope_distance, load_labels
from bids_app.volume import Volume, bounding_box

PATCH = (56, 56, 64)
# The range of each map, which is kept in a byte. A voxel's eight bytes are read at once.
RANGES = {
    "white": (0, 1),  # cerebral, with its lesions
    "ventricle": (0, 1),  # lateral
    "wall": (0, 51),  # mm from the ventricles
    "interior": (0, 1),  # a half at the white surface, and 1 from about 4 mm below it
    "outside": (-8, 17.5),  # mm beyond the brain mask
    "weight": (0, 1),  # whether it is known if the voxel is lesion
    "classes": (0, 255),  # of a label map: the anatomy network's
    "ids": (0, 255),  # of a label map: its id, or 255 less its excess over 500
}
TUMOUR_MM = 20  # nearer, nothing is taken to be healthy
STRAY_MM3, NORMAL_MM3 = 1000, 1200  # of ventricle and of lesion, as the teacher finds them
FAINTEST = 1.24  # of white matter: a lesion has a core above this
MNI_CENTRE = np.array([0, -21, 9])  # of the brain


@dataclass
class Patch:
    """Arrays of one shape, named as in `RANGES`. White matter's intensity is 1."""

    image: torch.Tensor
    lesion: torch.Tensor
    places: torch.Tensor  # (x, y, z, 3) mm from the brain's centre
    white: torch.Tensor
    ventricle: torch.Tensor
    wall: torch.Tensor
    interior: torch.Tensor
    outside: torch.Tensor
    weight: torch.Tensor
    classes: torch.Tensor
    ids: torch.Tensor


class Host:
    def __init__(self, maps: dict[str, np.ndarray], scan: np.ndarray | None = None, slice_mm: float = 1) -> None:
        """`scan` holds a real image and its lesions."""
        self.scan, self.slice_mm = None if scan is None else torch.from_numpy(scan).float(), slice_mm
        inner = Volume(maps["white"] + maps["ventricle"].astype(np.float32), np.eye(4))
        maps = maps | {
            "wall": _distance(maps["ventricle"] > 0.5),
            "interior": ndimage.gaussian_filter(inner.data, 2, truncate=2.5),
        }
        packed = np.zeros((*inner.data.shape, len(RANGES)), np.uint8)
        for index, (name, (low, high)) in enumerate(RANGES.items()):
            packed[..., index] = np.clip((maps.get(name, 0) - np.float32(low)) * (255 / (high - low)) + 0.5, 0, 255)
        self.maps = torch.from_numpy(packed.view(np.int64)[..., 0])
        brain = _voxels(maps["outside"] < 0)
        self.centre = torch.from_numpy(brain.mean(axis=0)).float()
        known = maps["weight"] > 0.5
        self.sites = {  # where a patch may be centred
            "brain": brain[known[*brain.T]],
            "white": _voxels(known & (maps["wall"] < 22) & (maps["white"] > 0.5)),
            "lesion": np.argwhere(scan[1] > 0.5) if scan is not None else brain[:0],
        }

    def patch(self, rng: Rng, site: str) -> Patch:
        """Half of a real scan's patches are only mirrored, so that they keep its sharpness."""
        voxels = next(own for own in (self.sites[site], self.sites["brain"], self.centre[None].numpy()) if len(own))
        centre = torch.from_numpy(voxels[rng.integers(len(voxels))] + rng.normal(0, 8, 3)).float().round() + 0.5
        plain = self.scan is not None and rng.random() < 0.5
        matrix = torch.eye(3) if plain else augment.random_matrix(rng, 11 / self.slice_mm**0.5, 0.08, 0.06)
        matrix[:, 0] *= rng.choice((-1, 1))
        points = _bent_lattice(rng, centre, matrix, 0 if plain else rng.uniform(0, 2.5))
        stored = nearest(self.maps, points)[..., None].view(torch.uint8).unbind(-1)
        maps = {
            name: own * ((high - low) / 255) + low
            for own, (name, (low, high)) in zip(stored, RANGES.items(), strict=True)
        }
        image, lesion = torch.zeros(2, *PATCH) if self.scan is None else sample(self.scan, points)
        return Patch(image, lesion, points - self.centre, **maps)


def labelled_host(path: Path) -> Host:
    """From a whole-head label map."""
    ids = load_labels(path)
    tissue = labels.to_classes(ids.data) != labels.OUTSIDE
    if not tissue.any():
        raise UnusableScanError(f"{path}: none of FreeSurfer's ids of the brain is in this label map")
    outside, ids = envelope_distance(ids.like(tissue)), ids.crop(bounding_box(tissue, margin=12))
    classes = labels.to_classes(ids.data)
    fluid = [labels.CLASS[name] for name in ("Lateral-Ventricle", "Inf-Lat-Vent", "choroid-plexus")]
    maps = {
        "white": np.isin(classes, labels.CEREBRAL_WHITE),
        "ventricle": np.isin(classes, fluid),
        "outside": 24 - outside.like(26 - outside.data).on(ids.grid).data,  # a mask has a margin of 2 mm
        "weight": np.ones(classes.shape, bool),
        "classes": classes,
        "ids": np.where(ids.data >= 500, 755 - ids.data, ids.data),
    }
    return Host(maps)


def real_host(scan: LabelledFlair, teacher: Network | None) -> Host:
    """The `teacher` finds its white matter and ventricles. A scan with a tumour's mask is healthy away from it."""
    brain, inside = scan.brain, scan.brain.data > 0
    level, found = 1.0, np.zeros((*inside.shape, 3), np.float32)
    if teacher:
        level = wmh.white_level(brain, teacher)
        found = wmh.probabilities(brain.data / np.float32(level), teacher)
        found *= inside[..., None]
        found[..., wmh.VENTRICLE] *= large_components(found[..., wmh.VENTRICLE] > wmh.IN_VENTRICLE, STRAY_MM3)
    lesion, weight = scan.drawn.on(brain.grid).data, scan.drawn.like(np.ones_like(scan.drawn.data))
    weight = weight.on(brain.grid, "nearest").data | ~inside
    if scan.kind == "glioma":
        weight &= _distance(lesion > 0.5) > TUMOUR_MM
        bright = weight & (brain.data > FAINTEST * level)
        weight &= ~_unmarked_lesions(found, bright, np.argwhere(inside.any(axis=(1, 2))).mean())
        lesion = 0 * lesion
    maps = {
        "white": np.maximum(found[..., wmh.WHITE], lesion * (found[..., wmh.WHITE] > 0.1)),
        "ventricle": found[..., wmh.VENTRICLE],
        "outside": _distance(inside) - 8 * ndimage.uniform_filter(inside.astype(np.float32), 5) ** 4,
        "weight": weight,
    }
    return Host(maps, np.stack([scan.head.data / level, lesion]), float(scan.drawn.grid.spacing.max()))


class Shapes:
    """Real people's lesion masks, in MNI space."""

    def __init__(self, paths: list[Path]) -> None:
        self.masks = []
        for path in paths:
            if not (mask := load_labels(path)).data.any():
                raise UnusableScanError(f"{path}: the mask is empty")
            mask = mask.on(mask.grid.crop(bounding_box(mask.data > 0)).widened(1), "nearest")
            centre = affines.apply_affine(np.linalg.inv(mask.affine), MNI_CENTRE)
            self.masks.append((torch.from_numpy(mask.data > 0), torch.from_numpy(centre).float()))

    def at(self, rng: Rng, places: torch.Tensor) -> torch.Tensor:
        """One person's lesions at roughly these places in the brain. The template is larger than most heads."""
        mask, centre = self.masks[rng.integers(len(self.masks))]
        scale = rng.uniform(0.9, 1.2, 3) * [rng.choice((-1, 1)), 1, 1]
        return nearest(mask, places * torch.from_numpy(scale).float() + centre).float()


def nearest(array: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """The values at (..., 3) voxel coordinates. The array's edges go on for ever."""
    x, y, z = (own.round().clamp_(0, size - 1).long() for own, size in zip(points.unbind(-1), array.shape, strict=True))
    return array.take((x * array.shape[1] + y) * array.shape[2] + z)


def _bent_lattice(rng: Rng, centre: torch.Tensor, matrix: torch.Tensor, amplitude: float) -> torch.Tensor:
    """(x, y, z, 3) voxel coordinates, interpolated from four knots along each axis."""
    knots = (lattice((4, 4, 4)) / 3 - 0.5) * (torch.tensor(PATCH) - 1) @ matrix.T + centre
    knots += amplitude * augment.white_noise(rng, knots.shape)
    hats = [(1 - np.abs(np.linspace(0, 3, size)[:, None] - np.arange(4))).clip(min=0) for size in PATCH]
    return torch.stack([filtered(own, hats) for own in knots.unbind(-1)]).movedim(0, -1)


def _unmarked_lesions(found: np.ndarray, bright: np.ndarray, midline: float) -> np.ndarray:
    """Many people with a tumour also have vascular lesions, which must not be taught as normal.

    These are what the teacher finds amid white matter. What it finds in cortex, in CSF or on the midline is an error,
    and in a brain with little else, what it finds at the ventricles' walls is a normal cap or lining.
    """
    white, ventricle = (ndimage.uniform_filter(found[..., index], 9) for index in (wmh.WHITE, wmh.VENTRICLE))
    likely = bright & (found[..., wmh.LESION] > 0.3) & (white + ventricle > 0.7) & (white > 0.5)
    likely[np.abs(np.arange(len(likely)) - midline) < 7] = False
    if (found[likely, wmh.LESION] > 0.5).sum() < NORMAL_MM3:
        likely &= ventricle < 0.01
    return ndimage.maximum_filter(large_components(likely, 4), 5)


def _distance(mask: np.ndarray) -> np.ndarray:
    """Millimetres from a mask, found at half the resolution."""
    fine = Volume(mask, np.eye(4))
    coarse = fine.at_spacing(2)
    if not (inside := coarse.data > 0.3).any():
        return np.full(mask.shape, 99, np.float32)
    return coarse.like((ndimage.distance_transform_edt(~inside, 2) - 0.5).clip(min=0)).on(fine.grid).data


def _voxels(mask: np.ndarray) -> np.ndarray:
    """One in 27 of them."""
    return 3 * np.argwhere(mask[::3, ::3, ::3])
