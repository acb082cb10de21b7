"""The atlases that `--atlas` names: built in, or a user's pair of label files on fsaverage."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel import freesurfer

from bids_app.errors import UnusableScanError, UsageError
from bids_app.io import gifti
from bids_app.schema.legends import DEFAULT_ATLAS, EXTRA_ATLASES, MAX_PARCELS, Legend

FSAVERAGE_SIZES = (642, 2562, 10242, 40962, 163842)
MAX_BYTES = 2**25
SIDES = {"lh": "rh", "LH": "RH", "hemi-L": "hemi-R", "L": "R", "left": "right", "Left": "Right"}
SIDE = re.compile(rf"(?<![A-Za-z0-9])({'|'.join([*SIDES, *SIDES.values()])})(?![A-Za-z0-9])")
NOT_IN_NAME = re.compile(r"(tpl|space|den)-[A-Za-z0-9]+|(atlas|seg|desc|scale)-|_dseg|\.annot$|\.label\.gii$")
NO_PARCEL = re.compile(r"^(|\?+|unknown|unlabell?ed|background|corpuscallosum)$|medial.?wall", re.IGNORECASE)
RESERVED = {name.lower() for name in (DEFAULT_ATLAS, *EXTRA_ATLASES, "aparcaseg", "a2009s", "DKTatlas")}


@dataclass(frozen=True)
class AtlasSource:
    name: str  # letters and digits
    files: tuple[Path, ...] = ()  # left and right; none for a built-in atlas


def find_atlases(requests: tuple[str, ...]) -> list[AtlasSource]:
    """Either file of a pair stands for both."""
    sources = list(dict.fromkeys(map(find_atlas, requests)))
    names = [source.name.lower() for source in sources]
    if twice := [source for source in sources if names.count(source.name.lower()) > 1]:
        raise UsageError(f"--atlas: {twice[0].files[0]} and {twice[1].files[0]} would give outputs of one name")
    return sources


def find_atlas(request: str) -> AtlasSource:
    if builtin := [name for name in EXTRA_ATLASES if name.lower() == request.lower()]:
        return AtlasSource(builtin[0])
    path = Path(request).absolute()
    if not path.name.endswith((".annot", ".label.gii")):
        raise UsageError(f"--atlas {request}: expected {', '.join(EXTRA_ATLASES)}, or an .annot or .label.gii file")
    if not (side := SIDE.search(path.name)):
        raise UsageError(f"--atlas {request}: its name must tell its hemisphere, as with lh. or hemi-L")
    before, after = path.name[: side.start()], path.name[side.end() :]
    pair = next(pair for pair in SIDES.items() if side[0] in pair)
    name = re.sub("[^A-Za-z0-9]", "", NOT_IN_NAME.sub("", before + after))
    if not name or name.lower() in RESERVED:
        raise UsageError(f"--atlas {request}: its outputs cannot be called '{name}'. Rename both files")
    source = AtlasSource(name, tuple(path.with_name(before + own + after) for own in pair))
    try:
        for own in source.files:
            read_atlas_file(own)
    except UnusableScanError as error:
        raise UsageError(f"--atlas {error}") from None
    return source


def read_atlas_file(path: Path) -> tuple[np.ndarray, Legend]:
    """The parcel of each fsaverage vertex, numbered from 1 in the file's order, with 0 where there is none."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise UnusableScanError(f"{path}: no such file, or over {MAX_BYTES >> 20} MB. An atlas needs both hemispheres")
    keys, legend = _read_annot(path) if path.suffix == ".annot" else gifti.load_labels(path)
    if len(keys) not in FSAVERAGE_SIZES:
        raise UnusableScanError(f"{path} has {len(keys)} vertices, so it is not on fsaverage. Resample it there")
    present = set(np.unique(keys).tolist())
    used = [key for key, name in legend.names.items() if key in present and not NO_PARCEL.search(name)]
    names = [" ".join(legend.names[key].split()) for key in used]
    if not 0 < len(set(names)) == len(used) <= MAX_PARCELS:
        raise UnusableScanError(f"{path} must have 1 to {MAX_PARCELS} parcels, each with a name of its own")
    parcels = np.zeros(len(keys), np.int32)
    for number, key in enumerate(used, 1):
        parcels[keys == key] = number
    colours = ["#190519", *(legend.colours[key] for key in used)]
    return parcels, Legend(dict(enumerate(["unknown", *names])), dict(enumerate(colours)))


def _read_annot(path: Path) -> tuple[np.ndarray, Legend]:
    try:
        if int.from_bytes(path.read_bytes()[:4]) > MAX_BYTES:
            raise ValueError("it does not start with a number of vertices")
        keys, table, names = freesurfer.read_annot(path)
        colours = ["#" + bytes(row[:3].tolist()).hex() for row in table]
        return keys, Legend(dict(enumerate(name.decode() for name in names)), dict(enumerate(colours)))
    except Exception as error:
        raise UnusableScanError(f"{path} cannot be read as a FreeSurfer annotation ({error})") from None
