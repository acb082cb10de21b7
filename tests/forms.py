"""Ordinary forms of one whole-head scan that change its voxels. Each takes it in RAS+, with its brain mask."""

import nibabel as nib
import numpy as np
from nibabel import affines
from scipy import ndimage, signal


def load_head(dataset, subject):
    """A scan that has FreeSurfer's labels on its own grid, and its brain with the sulci closed."""
    labels = dataset / "derivatives" / "freesurfer" / subject / "mri" / "aparc+aseg.mgz"
    image, ids = (
        nib.as_closest_canonical(nib.load(path))
        for path in (dataset / subject / "anat" / f"{subject}_T1w.nii.gz", labels)
    )
    return image, ndimage.minimum_filter(ndimage.maximum_filter(np.asarray(ids.dataobj) > 0, 9), 9)


def long_neck(image, brain):
    data = image.get_fdata(dtype=np.float32)
    lowest = np.flatnonzero((data > data.mean()).any(axis=(0, 1)))[0] + 5
    longer = np.pad(np.pad(data[:, :, lowest:], [(0, 0), (0, 0), (97, 0)], "edge"), [(4, 3), (0, 31), (0, 0)])
    return nib.Nifti1Image(longer, image.affine @ affines.from_matvec(np.eye(3), [-4, 0, lowest - 97]))


def defaced(image, brain):
    _, y, z = np.ogrid[tuple(map(slice, brain.shape))]
    return _like(image, image.get_fdata() * (y - z < np.broadcast_to(y - z, brain.shape)[brain].max() + 5))


def zero_background(image, brain):
    return _like(image, image.get_fdata() * _head(image))


def stripped(image, brain):
    return _like(image, image.get_fdata() * ndimage.binary_dilation(brain))


def mp2rage_background(image, brain):
    data = image.get_fdata()
    noise = np.random.default_rng(0).uniform(0, 1.3 * np.percentile(data[brain], 90), data.shape)
    return _like(image, np.where(_head(image), data, noise))


def negative(image, brain):
    data = image.get_fdata()
    return _like(image, (data - data.mean()) / data.std())


def with_voxels(mm):
    def resampled(image, brain):
        """By cutting or padding k-space."""
        data = image.get_fdata(dtype=np.float32)
        for axis, size in enumerate(image.shape):
            data = signal.resample(data, round(size / mm), axis=axis)
        return nib.Nifti1Image(np.abs(data), image.affine @ np.diag([*np.divide(image.shape, data.shape), 1]))

    return resampled


def _head(image):
    data = ndimage.uniform_filter(image.get_fdata(dtype=np.float32), 5)
    outside, _ = ndimage.label(~ndimage.maximum_filter(data > 0.6 * data.mean(), 7))
    return ~np.isin(outside, np.setdiff1d(outside[[0, -1]], 0))


def _like(image, data):
    return nib.Nifti1Image(data.astype(np.float32), image.affine)


FORMS = {
    form.__name__.replace("_", ""): form
    for form in (long_neck, defaced, zero_background, stripped, mp2rage_background, negative)
}
FORMS |= {"voxel05": with_voxels(0.5), "voxel15": with_voxels(1.5)}
