"""Vascular lesions of known volume, in real and in painted FLAIR. Nothing here shares code with the training's."""

import nibabel as nib
import numpy as np
from scipy import ndimage

from bids_app.image import registration
from bids_app.volume import Volume, bounding_box

Image = nib.Nifti1Image
# Intensity over white matter's, by the label maps' ids. Other tissue outside the brain has 0.6.
LEVELS = {
    0.0: [0],
    0.12: [4, 5, 14, 15, 24, 43, 44, 72, 502, 506, 514, 515],
    0.85: [13, 52],
    1.0: [2, 41, 7, 46, 16, 28, 60, 85, 25, 57, 30, 62],
    1.1: [10, 49, 12, 51, 136, 137, 163, 164, 516],
    1.25: [3, 42, 8, 47, 11, 50, 26, 58],
    1.38: [17, 18, 53, 54],
    1.7: [511],
}


def midline(tumour: np.ndarray, brain: np.ndarray) -> tuple[int, bool]:
    """Of an upright brain: the first voxel past it, and whether the tumour lies mostly before it."""
    middle = round(ndimage.center_of_mass(brain)[0] + 0.5)
    return middle, tumour[:middle].sum() > tumour[middle:].sum()


def healthy_hemisphere(tumour: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """The other side from the tumour, less what is within 10 mm of it."""
    middle, before = midline(tumour, brain)
    side = (np.arange(len(brain)) >= middle) == before
    return side[:, None, None] & ~ndimage.maximum_filter(tumour, 21)


def mirrored(image: Image, tumour: np.ndarray) -> Image:
    """A brain of two healthy hemispheres."""
    data = image.get_fdata(dtype=np.float32)
    middle, before = midline(tumour, data > 0)
    half = data[middle:][::-1] if before else data[:middle]
    return Image(np.concatenate([half, half[::-1]]), image.affine)


def white_and_ventricles(image: Image) -> tuple[np.ndarray, np.ndarray]:
    """Of a stripped 1 mm FLAIR in RAS+ order: where the template has deep white matter, and the dark centre."""
    brain, template = Volume(image.get_fdata(dtype=np.float32), image.affine), registration.load_template()
    depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(brain.data > 0))
    flat = (own.like(np.minimum(own.data, np.median(own.data[own.data > 0]))) for own in (brain, template))
    t1w = registration.resample(template, np.linalg.inv(registration.register(*flat)), brain.grid).data
    smooth, level = ndimage.gaussian_filter(brain.data, 1), np.median(brain.data[depth > 15])
    above = np.arange(depth.shape[2]) > ndimage.center_of_mass(depth > 0)[2] - 4
    parts, _ = ndimage.label((smooth < 0.55 * level) & (depth > 30) & above)
    ventricles = np.isin(parts, 1 + np.argsort(np.bincount(parts[parts > 0])[1:])[-2:])
    white = (t1w > np.percentile(t1w[depth > 0], 70)) & (np.abs(smooth / level - 0.95) < 0.2) & above
    return white & (depth > 14), ventricles


def lesions(white: np.ndarray, ventricles: np.ndarray, loads_ml: list[float], seed: int) -> list[np.ndarray]:
    """A mask for each load: a fifth of it in round spots, and the rest spreading from the horns."""
    rng, wall = np.random.default_rng(seed), ndimage.distance_transform_edt(~ventricles)
    along = np.argwhere(ventricles)[:, 1]
    ends = np.abs(np.arange(white.shape[1]) - along.mean())[:, None] / (2 * along.std())
    lumps = ndimage.gaussian_filter(rng.standard_normal(white.shape, np.float32), 4)
    order = (wall + 2) / (0.5 + ends.clip(max=1)) * np.exp(0.25 * lumps / lumps.std())
    centres, masks = np.argwhere(ndimage.binary_erosion(white, iterations=2) & (wall > 10)), []
    for ml in loads_ml:
        mask, spots = white & (order <= np.quantile(order[white], min(800 * ml / white.sum(), 1))), 0
        while spots < 200 * ml:
            ball = np.linalg.norm(np.indices((13,) * 3) - 6, axis=0) <= rng.uniform(1.8, 3 + min(ml / 10, 3))
            box = tuple(slice(at - 6, at + 7) for at in centres[rng.integers(len(centres))])
            spots += (ball & white[box] & ~mask[box]).sum() + 1
            mask[box] |= ball & white[box]
        masks.append(mask)
    return masks


def grafted(image: Image, mask: np.ndarray, contrast: float) -> Image:
    return Image(
        image.get_fdata(dtype=np.float32) * (1 + contrast * ndimage.gaussian_filter(1.0 * mask, 0.8)), image.affine
    )


def painted(ids: Image, ml: float, seed: int) -> tuple[Image, np.ndarray]:
    """A raw FLAIR head of a label map in RAS+ order, and its lesions: the map's own and about `ml` more."""
    volume = Volume(np.asarray(ids.dataobj).astype(np.int16), ids.affine)
    volume, rng = volume.crop(bounding_box(volume.data > 0, margin=4)), np.random.default_rng(seed)
    data, white = np.full(volume.data.shape, 0.6, np.float32), np.isin(volume.data, (2, 41, 25, 57))
    for level, members in LEVELS.items():
        data[np.isin(volume.data, members)] = level
    ventricles = np.isin(volume.data, (4, 43, 136, 137, 163, 164))
    data[white & ndimage.binary_dilation(ventricles)] = 1.3  # the normal lining
    room = white & ndimage.binary_erosion(white | ventricles, iterations=2)
    mask = lesions(room, ventricles, [ml], seed)[0] | np.isin(volume.data, (25, 57))
    data[mask] = rng.uniform(1.5, 1.9)
    bias = np.exp(np.tensordot(rng.normal(0, 0.001, 3), np.indices(data.shape, np.float32), 1))
    noise = 0.05 * rng.standard_normal((2, *data.shape), np.float32)
    head = 300 * bias * np.hypot(ndimage.gaussian_filter(data, 0.7) + noise[0], noise[1])
    return Image(head.astype(np.float32), volume.affine), mask
