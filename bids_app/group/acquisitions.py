"""How each scan was acquired, from its name, header and sidecars."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from bids_app.errors import UnusableScanError
from bids_app.group.roster import Roster
from bids_app.io.images import load_grid
from bids_app.io.sidecars import describe_scanners
from bids_app.schema import outputs

VERSIONS = r"_(?:echo|rec|part|inv)-[^_]+"  # the entities in which the images of one acquisition differ
ENHANCED = r"_ce-(?!(?:none?|no|off|pre|native)(?:gad|gd|contrast)?(?:_|$))"  # some name the scan before the agent too


def acquisition_names(scans: pd.Index) -> pd.Series:
    return scans.to_series().str.replace(VERSIONS, "", regex=True)


def voxel_mm(roster: Roster, prefix: Path, output_dir: Path, mask: str = outputs.BRAIN_MASK) -> float | None:
    """The longest side. The brain mask, which has the scan's grid, stands in for a scan that is not at hand."""
    for path in (roster.scans[prefix].path, output_dir / outputs.output_path(prefix, mask)):
        with suppress(UnusableScanError):
            return round(float(load_grid(path).spacing.max()), 3)
    return None


def scanners(roster: Roster) -> dict[str, str | None]:
    """By scan name."""
    return {scan.prefix.name: own for scan, own in describe_scanners(roster.root, list(roster.raw.values())).items()}
