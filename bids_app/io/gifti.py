"""GIFTI meshes, vertex maps and labels, with the metadata that Workbench and sMRIPrep's users expect."""

from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import gifti

from bids_app.errors import UnusableScanError
from bids_app.schema.legends import Legend

STRUCTURES = {"L": "CortexLeft", "R": "CortexRight"}
KINDS = {  # the secondary structure and the geometric type
    "white": ("GrayWhite", "Anatomical"),
    "pial": ("Pial", "Anatomical"),
    "midthickness": ("MidThickness", "Anatomical"),
    "inflated": ("GrayWhite", "Inflated"),
    "sphere": ("GrayWhite", "Spherical"),
}


def load_gifti(path: Path) -> nib.GiftiImage:
    try:
        image = nib.GiftiImage.from_filename(path)
    except Exception as error:
        raise UnusableScanError(f"{path} cannot be read as GIFTI ({error})") from None
    if not (image and image.darrays):
        raise UnusableScanError(f"{path} holds no GIFTI arrays")
    return image


def load_arrays(path: Path) -> list[np.ndarray]:
    """A mesh's points and faces, or a map's values."""
    return [array.data for array in load_gifti(path).darrays]


def load_labels(path: Path) -> tuple[np.ndarray, Legend]:
    image = load_gifti(path)
    table = image.labeltable.labels
    names = {label.key: getattr(label, "label", "") for label in table}
    shades = {label.key: "#" + bytes(round(255 * min(own or 0, 1)) for own in label.rgba[:3]).hex() for label in table}
    return image.darrays[0].data.ravel().astype(int), Legend(names, shades)


def save_surface(points: np.ndarray, faces: np.ndarray, hemi: str, kind: str, path: Path) -> None:
    """Not compressed, which would take longer than making the surface."""
    secondary, geometry = KINDS[kind]
    meta = {"AnatomicalStructurePrimary": STRUCTURES[hemi], "AnatomicalStructureSecondary": secondary}
    space = "scanner" if geometry == "Anatomical" else "unknown"
    frame = gifti.GiftiCoordSystem(nib.nifti1.xform_codes.code[space], nib.nifti1.xform_codes.code[space])
    arrays = [
        gifti.GiftiDataArray(
            points, "pointset", "float32", "B64BIN", coordsys=frame, meta=meta | {"GeometricType": geometry}
        ),
        gifti.GiftiDataArray(faces, "triangle", "int32", "B64BIN", meta={"TopologicalType": "Closed"}),
    ]
    nib.GiftiImage(darrays=arrays).to_filename(path)


def save_map(values: np.ndarray, hemi: str, name: str, path: Path) -> None:
    _save(gifti.GiftiDataArray(values, "shape", "float32", "B64BIN", meta={"Name": name}), hemi, path)


def save_labels(parcels: np.ndarray, legend: Legend, hemi: str, name: str, path: Path) -> None:
    table = gifti.GiftiLabelTable()
    for number, text in legend.names.items():
        red, green, blue = (own / 255 for own in bytes.fromhex(legend.colours[number][1:]))
        label = gifti.GiftiLabel(number, red, green, blue, float(number > 0))
        label.label = text  # type: ignore[attr-defined]
        table.labels.append(label)
    _save(gifti.GiftiDataArray(parcels, "label", "int32", meta={"Name": name}), hemi, path, table)


def _save(array: gifti.GiftiDataArray, hemi: str, path: Path, table: gifti.GiftiLabelTable | None = None) -> None:
    meta = gifti.GiftiMetaData(AnatomicalStructurePrimary=STRUCTURES[hemi])
    nib.GiftiImage(meta=meta, labeltable=table, darrays=[array]).to_filename(path)
