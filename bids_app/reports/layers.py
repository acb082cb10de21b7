"""The layers of the subject page's viewer, packed as the page embeds them. `scripts/unpack.js` reads them.

Each stage packs its own. A layer has the affine from its voxels to its scan's RAS mm, so that none need be resampled.
"""

import base64
import io
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import affines
from PIL import Image

from bids_app.io.atomic import write_text
from bids_app.schema import labels
from bids_app.volume import Volume, bounding_box

Layer = dict[str, Any]

FORMAT_VERSION = 1
COLUMNS = 12  # of sagittal slices, in the picture that holds a head
MESH_STEP_MM, THICKNESS_STEP_MM, GAIN_STEP = 0.125, 0.25, 0.02
DIFFERENCES = ("Cortex only here", "Cortex only in FreeSurfer", "Another parcel", "Another structure")


def save_layers(layers: dict[str, Layer], path: Path) -> Path:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, "layers": layers}))
    return path


def load_layers(path: Path) -> dict[str, Layer]:
    """There are none in a file that is missing or damaged."""
    try:
        stored = json.loads(path.read_bytes())
        return stored["layers"] if stored["format_version"] == FORMAT_VERSION else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def grey_layer(head: Volume) -> Layer:
    """8-bit slices, tiled into one lossy picture."""
    _, height, width = head.data.shape
    rows = np.pad(head.data, [(0, -len(head.data) % COLUMNS), (0, 0), (0, 0)]).reshape(-1, COLUMNS, height, width)
    picture = Image.fromarray(rows.swapaxes(1, 2).reshape(-1, COLUMNS * width))
    picture.save(buffer := io.BytesIO(), "webp", quality=88, method=0)
    return _placed(head) | {"columns": COLUMNS, "picture": base64.b64encode(buffer.getvalue()).decode()}


def index_layer(volume: Volume, step: float = 1) -> Layer:
    """Values as multiples of `step`, up to 255 of them. Zero is not shown."""
    volume = volume.crop(bounding_box(volume.data != 0) if volume.data.any() else (slice(0, 1),) * 3)
    data = volume.data if step == 1 else np.rint(volume.data / np.float32(step)).clip(0, 255)
    return _placed(volume) | {"step": step, "voxels": _packed(data.astype(np.uint8))}


def label_layer(ids: Volume) -> Layer:
    numbers = np.zeros(labels.MAX_ID + 1, np.uint8)
    numbers[list(labels.NAMES)] = np.arange(1, len(labels.NAMES) + 1)
    return index_layer(ids.like(numbers.take(ids.data, mode="clip"))) | {"ids": list(labels.NAMES)}


def difference_layer(ours: Volume, reference: Volume, *, parcels: bool) -> Layer:
    """Where two label maps on one grid differ, numbered as `DIFFERENCES`. `parcels`: they follow one atlas."""
    differ = ours.data != reference.data
    first, second = ours.data[differ], reference.data[differ]
    own, other = labels.to_classes(first), labels.to_classes(second)
    here, there = own == labels.CORTEX, other == labels.CORTEX
    sided = (own != labels.CALLOSUM) & np.isin(second, list(labels.ASEG_NAMES))
    kinds = np.zeros(differ.shape, np.uint8)
    kinds[differ] = np.select([here & there, here, there, (own != other) | sided], [3 * parcels, 1, 2, 4])
    return index_layer(ours.like(kinds))


def mesh_layer(faces: Sequence[np.ndarray], white: Sequence[np.ndarray], pial: Sequence[np.ndarray]) -> Layer:
    """Both hemispheres' meshes as one, which the page cuts with each slice. Differences pack better than values."""
    starts = np.cumsum([0, *map(len, white)])
    corners = np.sort(np.concatenate([own + start for own, start in zip(faces, starts, strict=False)]))
    first, second, third = corners[np.lexsort((corners[:, 1], corners[:, 0]))].T
    origin = white[0].mean(axis=0)
    inner, outer = (np.rint((np.concatenate(own) - origin) / MESH_STEP_MM).T for own in (white, pial))
    return {
        "affine": affines.from_matvec(np.eye(3) * MESH_STEP_MM, origin).tolist(),
        "faces": _packed_integers(np.stack([np.diff(first, prepend=0), second - first, third - second])),
        "white": _packed_integers(np.diff(inner, prepend=0)),
        "pial": _packed_integers(outer - inner),
    }


def _placed(volume: Volume) -> Layer:
    return {"affine": volume.affine.tolist(), "shape": volume.data.shape}


def _packed_integers(values: np.ndarray) -> str:
    """The sign goes to the lowest bit. Then come all the first bytes, all the second and all the third."""
    signed = values.astype(np.int32).ravel()
    unsigned = ((signed << 1) ^ (signed >> 31)).astype("<u4")
    return _packed(unsigned.view(np.uint8).reshape(-1, 4).T[:3])


def _packed(data: np.ndarray) -> str:
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)  # as small as the default for these data, and much quicker
    return base64.b64encode(packer.compress(data.tobytes()) + packer.flush()).decode()
