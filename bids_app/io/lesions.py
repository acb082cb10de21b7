"""The tables of a FLAIR scan, and reading back what they say of its session's T1w scans."""

from pathlib import Path

import pandas as pd

from bids_app.io.status import read_status, status_path
from bids_app.io.tables import read_own_table

VOLUMES, REGIONS, SCORES = "lesion", "desc-regions_lesion", "desc-raters_agreement"


def vouched_table(output_dir: Path, flair: Path, ending: str) -> pd.DataFrame | None:
    """A table of the FLAIR with this prefix, if its status record lists it."""
    status, name = read_status(status_path(output_dir, flair, "FLAIR")), f"{flair.as_posix()}_{ending}.tsv"
    if status and status.measured and name in status.outputs and (output_dir / name).exists():
        return read_own_table(output_dir / name, text=("rater", "reference"))
    return None


def regions_with_lesion(output_dir: Path, t1w: Path) -> list[str] | None:
    """The regions of the T1w with this prefix that a lesion touches. None if one was found but not placed."""
    regions: list[str] = []
    for path in sorted((output_dir / t1w).parent.glob("sub-*_desc-FLAIR_status.json")):
        flair = t1w.with_name(path.name.removesuffix("_desc-FLAIR_status.json"))
        status, own = read_status(path), read_status(status_path(output_dir, t1w))
        if (volumes := vouched_table(output_dir, flair, VOLUMES)) is None or not volumes["value"].any():
            continue
        table = vouched_table(output_dir, flair, REGIONS)
        if table is None or not (status and own) or status.provenance["t1w_sha256"].get(t1w.name) != own.identity:
            return None
        regions += list(table.loc[table["t1w"] == t1w.name, "region"])
    return list(dict.fromkeys(regions))
