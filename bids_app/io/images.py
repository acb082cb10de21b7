"""The one image loader, and its counterpart for writing."""

import math
import zlib
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from bids_app.errors import UnusableScanError
from bids_app.volume import Grid, Volume

MAX_VOXELS = 640**3
FIELD_OF_VIEW_MM = (20, 600)
MAX_SHEAR = 0.02  # cosine between two axes: about one degree
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
READ_ERRORS = (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError)


def load_volume(path: Path) -> Volume:
    """Read a 3D image as finite float32, in the file's own axis order. The sform wins when it is set."""
    try:
        image = _open(path)
        grid = _checked_grid(image)
        data = image.get_fdata(dtype=np.float32).reshape(grid.shape)
    except READ_ERRORS as error:
        raise UnusableScanError(f"the file is damaged or is not an image ({error}). Copy or convert it again") from None
    return Volume(np.nan_to_num(data, posinf=0, neginf=0), grid.affine)


def load_grid(path: Path) -> Grid:
    """The grid of an image that is known to load."""
    return _checked_grid(_open(path))


def save_volume(volume: Volume, path: Path, step: float | None = None) -> None:
    """Write NIfTI-1. With `step`, the data are integers that stand for multiples of it."""
    image = nib.Nifti1Image(volume.data.view(np.uint8) if volume.data.dtype == bool else volume.data, volume.affine)
    image.set_sform(volume.affine, "scanner")
    image.set_qform(volume.affine, "scanner")
    image.header.set_xyzt_units("mm")
    if step is not None:
        image.header.set_slope_inter(step, 0)
    image.to_filename(path)


def _open(path: Path) -> Any:
    if path.is_symlink() and not path.exists():
        raise UnusableScanError("the file is a link to nothing. In a DataLad dataset, run `datalad get` on it")
    if path.stat().st_size == 0:
        raise UnusableScanError("the file is empty. Copy or convert it again")
    return nib.load(path, mmap=False)


def _checked_grid(image: Any) -> Grid:
    """Refuse from the header alone, before any voxel is read."""
    shape = tuple(int(size) for size in image.shape)
    if len(shape) < 3 or math.prod(shape[3:]) != 1:
        raise UnusableScanError(f"the image has shape {shape}, but one 3D volume is needed")
    if math.prod(shape) > MAX_VOXELS:
        raise UnusableScanError(f"the header claims {shape} voxels; the limit is {MAX_VOXELS:,} in all")
    if image.get_data_dtype().kind not in "uif":
        raise UnusableScanError("the voxels are complex or colour values, but a magnitude image is needed")
    grid = Grid(shape[:3], _affine_in_mm(image))
    extent = grid.spacing * grid.shape
    if not np.all((extent >= FIELD_OF_VIEW_MM[0]) & (extent <= FIELD_OF_VIEW_MM[1])):
        size = " x ".join(f"{side:.4g}" for side in extent)
        raise UnusableScanError(f"a field of view of {size} mm does not fit a head. Check the voxel size and units")
    axes = grid.affine[:3, :3] / grid.spacing
    if np.abs(axes.T @ axes - np.eye(3)).max() > MAX_SHEAR:
        raise UnusableScanError("the voxel axes are sheared by more than a degree. Resample to a rectangular grid")
    return grid


def _affine_in_mm(image: Any) -> np.ndarray:
    affine = np.array(image.affine, dtype=float)
    if isinstance(image, nib.Nifti1Image):
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise UnusableScanError(
                "the header sets no qform or sform, so left and right are unknown. Convert it again"
            )
        affine[:3] *= MM_PER_UNIT.get(int(image.header["xyzt_units"]) & 7, 1.0)
    return affine
