"""The one image loader, and its counterpart for writing."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.arrayproxy import ArrayProxy
from nibabel.freesurfer.mghformat import MGHError, MGHHeader
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from bids_app.errors import UnusableScanError
from bids_app.io.placeholders import require_content
from bids_app.volume import Grid, Volume

MAX_VOXELS = 640**3
MAX_EXTRA_BYTES = 2**24  # before or after the voxels
LARGE_BYTES = 2**28
MAX_COMPRESSION = 300  # of a large scan; zeros pack about 1,000-fold
MIN_HEAD_MM, MAX_FIELD_MM = 20, 600
MAX_SHEAR = 0.02  # cosine between two axes: about one degree
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
READ_ERRORS: tuple[Any, ...] = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    isal_zlib.error,
    HeaderDataError,
    WrapStructError,
    MGHError,
)


def load_volume(path: Path) -> Volume:
    """Read a 3D image as finite float32, in the file's own axis order. The sform wins when it is set."""
    with _opened(path) as (file, header):
        grid = _checked_grid(header)
        if _voxel_bytes(header) > LARGE_BYTES:  # a pass that needs no memory comes first
            _require_end(file, header)
        data = np.asarray(ArrayProxy(file, header, mmap=False), np.float32).reshape(grid.shape)
        _require_end(file, header)
    if not (finite := np.isfinite(data)).all():
        data[~finite] = data.min(where=finite, initial=0)  # no signal, also where values are negative
    return Volume(data, grid.affine)


def load_grid(path: Path) -> Grid:
    """From the header alone."""
    with _opened(path) as (_, header):
        return _checked_grid(header)


def scan_grid(path: Path) -> Grid:
    """The grid of a file that should hold a head, which unlike a mask cannot be nearly all one value."""
    with _opened(path) as (_, header):
        grid = _checked_grid(header)
    _require_extent(grid, MIN_HEAD_MM)
    unpacked, stored = _voxel_bytes(header), path.stat().st_size
    if unpacked > max(MAX_COMPRESSION * stored, 4 * MAX_EXTRA_BYTES):
        raise UnusableScanError(
            f"its {stored:,} bytes cannot hold a head of {grid.shape} voxels: it is blank or cut short"
        )
    return grid


def save_volume(volume: Volume, path: Path, step: float | None = None, space: str = "scanner") -> None:
    """Write NIfTI-1. With `step`, the data are integers that stand for multiples of it. `space` names a NIfTI code."""
    image = nib.Nifti1Image(volume.data.view(np.uint8) if volume.data.dtype == bool else volume.data, volume.affine)
    image.set_sform(volume.affine, space)
    image.set_qform(volume.affine, space)
    image.header.set_xyzt_units("mm")
    if step is not None:
        image.header.set_slope_inter(step, 0)
    save_image(image, path)


def save_image(image: nib.Nifti1Image | nib.MGHImage, path: Path) -> None:
    with open_image(path, "wb") as file:
        image.to_stream(file)  # type: ignore[arg-type]


@contextmanager
def open_image(path: Path, mode: str = "rb") -> Iterator[IO[bytes]]:
    """Gzip goes through ISA-L, which is several times quicker than zlib. No time or name is stored."""
    if path.suffix.lower() in (".gz", ".mgz"):
        with path.open(mode) as file, igzip.IGzipFile("", mode, 1, file, mtime=0) as stream:
            yield stream  # type: ignore[misc]
    else:
        with ImageOpener(str(path), mode) as opener:
            yield opener.fobj  # type: ignore[misc]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], Any]]:
    """The file and its header. Header extensions are never read, since they can claim any size."""
    try:
        require_content(path)
        if path.stat().st_size == 0:
            raise UnusableScanError("the file is empty. Copy or convert it again")
        with open_image(path) as file:
            yield file, _header(file.read(nib.Nifti2Header.sizeof_hdr), path)
    except FileNotFoundError:
        raise UnusableScanError("there is no such file") from None
    except PermissionError:
        raise UnusableScanError("you have no permission to read the file") from None
    except READ_ERRORS as error:
        raise UnusableScanError(f"the file is damaged or is not an image ({error}). Copy or convert it again") from None


def _header(block: bytes, path: Path) -> Any:
    if path.suffix in (".mgz", ".mgh"):
        return MGHHeader(block)
    for kind in (nib.Nifti1Header, nib.Nifti2Header):
        if kind.may_contain_header(block):
            header = kind(block[: kind.sizeof_hdr])
            header["vox_offset"] = max(header["vox_offset"], kind.single_vox_offset)  # some writers leave it at 0
            return header
    raise ValueError("no NIfTI header")


def _voxel_bytes(header: Any) -> int:
    return int(math.prod(map(int, header.get_data_shape())) * header.get_data_dtype().itemsize)


def _require_end(file: IO[bytes], header: Any) -> None:
    """Reading to the end also checks gzip's CRC."""
    file.seek(int(header.get_data_offset()) + _voxel_bytes(header))
    if len(file.read(MAX_EXTRA_BYTES + 1)) > MAX_EXTRA_BYTES:
        raise UnusableScanError("the file holds far more data than its header describes. Convert it again")


def _checked_grid(header: Any) -> Grid:
    """Refuse from the header alone, before any voxel is read."""
    shape = tuple(int(size) for size in header.get_data_shape())
    if len(shape) < 3 or math.prod(shape[3:]) != 1:
        raise UnusableScanError(f"the image has shape {shape}, but one 3D volume is needed")
    if math.prod(shape) > MAX_VOXELS:
        raise UnusableScanError(f"the header claims {shape} voxels; the limit is {MAX_VOXELS:,} in all")
    if header.get_data_offset() > MAX_EXTRA_BYTES:
        raise UnusableScanError(
            f"the header claims {header.get_data_offset():,} bytes; the limit is {MAX_EXTRA_BYTES:,}"
        )
    if header.get_data_dtype().kind not in "uif":
        raise UnusableScanError("the voxels are complex or colour values, but a magnitude image is needed")
    grid = Grid(shape[:3], _affine_in_mm(header))
    _require_extent(grid, 0)
    axes = grid.affine[:3, :3] / grid.spacing
    if np.abs(axes.T @ axes - np.eye(3)).max() > MAX_SHEAR:
        raise UnusableScanError("the voxel axes are sheared by more than a degree. Resample to a rectangular grid")
    return grid


def _require_extent(grid: Grid, least_mm: float) -> None:
    extent = grid.spacing * grid.shape
    if not np.all((extent > least_mm) & (extent <= MAX_FIELD_MM)):
        size = " x ".join(f"{side:.4g}" for side in extent)
        raise UnusableScanError(f"a field of view of {size} mm does not fit a head. Check the voxel size and units")


def _affine_in_mm(header: Any) -> np.ndarray:
    affine = np.array(header.get_best_affine(), dtype=float)
    if isinstance(header, nib.Nifti1Header):
        if not (header["sform_code"] or header["qform_code"]):
            raise UnusableScanError(
                "the header sets no qform or sform, so left and right are unknown. Convert it again"
            )
        affine[:3] *= MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return affine
