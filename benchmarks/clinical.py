"""Clinical FLAIR, simulated from stripped 1 mm scans. Nothing here shares code with the training augmentation."""

import nibabel as nib
import numpy as np
from nibabel import affines
from scipy import ndimage

Image = nib.Nifti1Image
PAD = 22
# From this many millimetres outside the brain, with its intensity over the brain's: CSF, dura, bone, marrow, bone,
# muscle, fat, skin and air.
LAYERS = {0: 0.25, 1.5: 0.7, 2.5: 0.1, 4: 0.9, 6.5: 0.1, 8: 0.6, 10.5: 1.9, 14: 0.8, 16: 0}


def with_thick_slices(image: Image, mm: int = 5) -> Image:
    data = image.get_fdata(dtype=np.float32)
    data = np.pad(data, [(0, 0), (0, 0), (0, -data.shape[2] % mm)])
    step = affines.from_matvec(np.diag([1, 1, mm]), [0, 0, (mm - 1) / 2])
    return Image(data.reshape(*data.shape[:2], -1, mm).mean(axis=3), image.affine @ step)


def with_skull(image: Image) -> Image:
    rng, data = np.random.default_rng(0), np.pad(image.get_fdata(dtype=np.float32), PAD)
    brain = ndimage.binary_fill_holes(data > 0)
    level = np.median(data[brain])
    smooth = ndimage.gaussian_filter(brain.astype(np.float32), 5) > 0.45
    thickness, texture = (
        ndimage.zoom(rng.normal(1, sd, (n,) * 3), np.divide(data.shape, n), order=1) for sd, n in ((0.15, 6), (0.2, 25))
    )
    distance = ndimage.distance_transform_edt(~(brain | smooth)) / thickness
    layers = np.array(list(LAYERS.values()))[np.digitize(distance, list(LAYERS)) - 1]
    around = ndimage.gaussian_filter(level * layers * texture, 0.7)
    noise = 0.03 * level * rng.standard_normal((2, *data.shape))
    head = np.where(brain, data, np.hypot(around + noise[0], noise[1]))
    return Image(head.astype(np.float32), image.affine @ affines.from_matvec(np.eye(3), [-PAD] * 3))


def z_scored(image: Image) -> Image:
    data = image.get_fdata(dtype=np.float32)
    return Image((data - data[data > 0].mean()) / data[data > 0].std() * (data > 0), image.affine)
