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


def regions_with_lesion(output_dir: Path, t1w: Path) -> list[str]:
    """The regions of the T1w with this prefix that a lesion touches."""
    regions = []
    for path in sorted((output_dir / t1w).parent.glob(f"sub-*_{REGIONS}.tsv")):
        table = vouched_table(output_dir, t1w.with_name(path.name.removesuffix(f"_{REGIONS}.tsv")), REGIONS)
        regions += [] if table is None else list(table.loc[table["t1w"] == t1w.name, "region"])
    return list(dict.fromkeys(regions))
