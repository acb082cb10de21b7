"""The names and colours of an atlas's parcels. Those of the built-in atlases are FreeSurfer's."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

HEMIS = {"L": "lh", "R": "rh"}
DEFAULT_ATLAS = "DK"  # Desikan-Killiany
EXTRA_ATLASES = ("DKT", "Destrieux")
FREESURFER_ATLASES = {"DK": "aparc", "DKT": "aparc.DKTatlas", "Destrieux": "aparc.a2009s"}
FIRST_IDS = {"Destrieux": 11100}  # of the left hemisphere in a volume; otherwise 1000. The right's are 1000 more
MAX_PARCELS = 999  # in a hemisphere
NOT_PARCELS = {"DK": {4}, "DKT": {1, 4, 32, 33}, "Destrieux": {42}}  # numbers that FreeSurfer leaves unused


@dataclass(frozen=True)
class Legend:
    """One hemisphere's parcels by number, where 0 is the medial wall. Colours are #rrggbb."""

    names: dict[int, str]
    colours: dict[int, str]

    @property
    def parcels(self) -> list[int]:
        return [number for number in self.names if number]


def first_id(atlas: str, hemi: str) -> int:
    return FIRST_IDS.get(atlas, 1000) + 1000 * (hemi == "R")


def volume_ids(parcels: list[np.ndarray], atlas: str) -> np.ndarray:
    """Both hemispheres' parcel numbers as a volume's ids."""
    ids = [(own + first_id(atlas, hemi)) * (own > 0) for hemi, own in zip(HEMIS, parcels, strict=True)]
    return np.concatenate(ids).astype(np.int16)


def region_name(hemi: str, parcel: str) -> str:
    return f"ctx-{HEMIS[hemi]}-{parcel}"


def builtin_legend(atlas: str) -> Legend:
    first = first_id(atlas, "L")
    rows = {index - first: row for index, row in _table().items() if 0 <= index - first < 100}
    used = [number for number in rows if number not in NOT_PARCELS[atlas]]
    return Legend(*({number: rows[number][column] for number in used} for column in ("name", "color")))


def colour_of(freesurfer_id: int) -> str:
    """Of any id in `labels.NAMES`."""
    return _table()[freesurfer_id - 1000 * (freesurfer_id > 2000)]["color"]


@cache
def _table() -> dict[int, dict[str, str]]:
    with Path(__file__).with_name("colours.tsv").open(encoding="utf-8") as file:
        return {int(row["index"]): row for row in csv.DictReader(file, delimiter="\t")}
