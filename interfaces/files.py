"""The files that steps read and write in the current folder.

A working image is uncompressed NIfTI-2, whose affine has double precision. It is stored with its axes reversed, which
is how the array lies in memory, and is read back in RAS+ order. A derivative is NIfTI-1, with a sidecar.
"""

import itertools
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import sparse

from bids_app.errors import UsageError, naming
from bids_app.image import working_grid
from bids_app.image.conform import RAS, conform
from bids_app.io.atomic import write_json
from bids_app.io.images import load_volume, save_volume
from bids_app.io.masks import load_mask
from bids_app.io.tables import write_table
from bids_app.io.transforms import load_transform, save_transform
from bids_app.reports import layers, mosaic
from bids_app.schema import labels, outputs
from bids_app.schema.lesions import KINDS
from bids_app.settings import Lesion
from bids_app.volume import Volume, bounding_box

MARK = b"bids_app working image"
REVERSED = [2, 1, 0, 3]
PROBABILITY = (1 / 255, np.uint8)  # the step and type that store one


def write(volume: Volume, name: str) -> Path:
    data = volume.data.view(np.uint8) if volume.data.dtype == bool else volume.data
    image = nib.Nifti2Image(data.T, volume.affine[:, REVERSED])
    image.header["descrip"] = MARK
    image.header.set_xyzt_units("mm")
    image.to_filename(path := Path(f"{name}.nii").absolute())
    return path


def read(path: str) -> Volume:
    if not _is_working_image(path):
        raise UsageError(f"{path}: not a working image. This input must be the output of an earlier step")
    image = nib.Nifti2Image.from_filename(path, mmap="c")
    return Volume(np.asarray(image.dataobj).T, image.affine[:, REVERSED])


def read_mask(path: str) -> Volume:
    mask = read(path)
    return mask.like(mask.data > 0)


def load(path: str, dtype: type = np.float32) -> Volume:
    """Any image, in RAS+ order."""
    with naming(Path(path)):
        volume = load_volume(Path(path)).oriented(RAS)
    return volume.like(volume.data.astype(dtype, copy=False))


def read_scan(path: str) -> Volume:
    """Any head, conformed unless a step has done that."""
    if _is_working_image(path):
        return read(path)
    with naming(Path(path)):
        return conform(load_volume(Path(path)))[0]


def read_brain_mask(path: str, scan: Volume) -> Volume:
    """Any brain mask of this scan, on the working grid."""
    if _is_working_image(path):
        return read_mask(path)
    drawn = load_mask(Path(path), scan.grid)
    with naming(Path(path)):
        return working_grid.adopt(drawn)


def write_probabilities(probabilities: sparse.csr_array, mask: Volume) -> list[Path]:
    """From (voxels in the mask, structures), an image for each structure, cropped to where it is not zero."""
    voxels, columns, paths = np.flatnonzero(mask.data), probabilities.tocsc(), []
    for structure, (start, stop) in zip(labels.STRUCTURES, itertools.pairwise(columns.indptr), strict=True):
        image = mask.like(np.zeros(mask.data.shape, np.float32))
        image.data.reshape(-1)[voxels[columns.indices[start:stop]]] = columns.data[start:stop]
        box = bounding_box(image.data > 0) if stop > start else (slice(0, 1),) * 3
        paths.append(write(image.crop(box), f"probability_{structure.name}"))
    return paths


def read_probabilities(paths: list[str], mask: Volume) -> sparse.csr_array:
    numbers, values, rows = mask.holding(np.arange(mask.data.sum(), dtype=np.int32)).data, [], []
    for part in map(read, paths):
        low = np.rint(np.linalg.solve(mask.affine, part.affine[:, 3])[:3]).astype(int)
        values.append(part.data[possible := part.data > 0])
        rows.append(numbers[tuple(map(slice, low, low + part.data.shape))][possible])
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return sparse.csc_array(
        (np.concatenate(values), np.concatenate(rows), starts), (mask.data.sum(), len(paths))
    ).tocsr()


def write_rows(table: pd.DataFrame, name: str) -> Path:
    """A working table, with every digit."""
    table.to_csv(path := Path(f"{name}.tsv").absolute(), sep="\t", index=False, na_rep="n/a")
    return path


def read_rows(path: str) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t")


def read_transform(path: str) -> np.ndarray:
    return load_transform(Path(path))


def image_derivative(
    volume: Volume, ending: str, step: float | None = None, space: str = "scanner", **metadata: object
) -> Path:
    save_volume(volume, path := Path(ending).absolute(), step, space)
    write_json(Path(outputs.sidecar(ending)), metadata)
    return path


def table_derivative(table: pd.DataFrame, ending: str) -> Path:
    write_table(table, path := Path(ending).absolute())
    return path


def transform_derivatives(affine: np.ndarray, source: str, target: str, desc: str = "") -> list[Path]:
    """As text, which sMRIPrep reads, and in ANTs' own form."""
    paths = [Path(outputs.transform(source, target, extension, desc)).absolute() for extension in (".txt", ".mat")]
    for path in paths:
        save_transform(affine, path)
    return paths


def figure_derivatives(
    name: str, drawn: dict[str, layers.Layer], pictures: mosaic.Pictures | None = None, kind: Lesion | None = None
) -> list[Path]:
    """One file with these layers, and one for each picture. They are a T1w's, unless they are for a kind of lesion."""
    suffix, tag = ("FLAIR", KINDS[kind].tag) if kind else ("T1w", "")
    return [
        layers.save_layers(drawn, Path(outputs.layers(tag + name, suffix)).absolute()),
        *(
            mosaic.save(picture, Path(outputs.figure(tag + own, suffix)).absolute(), lossless=own == "borders")
            for own, picture in (pictures or {}).items()
        ),
    ]


def _is_working_image(path: str) -> bool:
    try:
        with Path(path).open("rb") as file:
            return MARK in file.read(nib.Nifti2Header.sizeof_hdr)
    except OSError:
        return False
