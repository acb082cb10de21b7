"""A scan's place in a BIDS dataset."""

import re
from dataclasses import dataclass
from pathlib import Path

from bids_app.errors import UnusableScanError
from bids_app.io.images import scan_grid
from bids_app.settings import MAX_VOXEL_MM
from bids_app.volume import Grid

SUFFIXES = {"T1w": "T1w", "UNIT1": "T1w", "FLAIR": "FLAIR"}  # UNIT1 is MP2RAGE's uniform image


@dataclass(frozen=True)
class Scan:
    root: Path
    relative: Path

    @property
    def path(self) -> Path:
        return self.root / self.relative

    @property
    def subject(self) -> str:
        """With its `sub-`."""
        return self.relative.parts[0]

    @property
    def session(self) -> str | None:
        """With its `ses-`."""
        return self.relative.parts[1] if self.relative.parts[1].startswith("ses-") else None

    @property
    def source_suffix(self) -> str:
        return self.relative.name.rpartition("_")[2].partition(".")[0]

    @property
    def suffix(self) -> str:
        """What it is measured as, and its derivatives are named for: `T1w` or `FLAIR`."""
        return SUFFIXES[self.source_suffix]

    @property
    def is_magnitude(self) -> bool:
        return not re.search("_part-(?!mag_)", self.relative.name)

    @property
    def prefix(self) -> Path:
        """The relative path without its suffix and extension, which starts each derivative's name."""
        return self.relative.with_name(self.relative.name.rpartition("_")[0])

    def checked_grid(self) -> Grid:
        return measurable_grid(self.path, self.suffix)


def measurable_grid(path: Path, suffix: str) -> Grid:
    """From the header alone, refusing what cannot be measured."""
    grid, limit = scan_grid(path), MAX_VOXEL_MM[suffix]
    if grid.spacing.max() > limit:
        raise UnusableScanError(f"its {grid.spacing.max():.3g} mm slices are too thick; the limit is {limit:.0f} mm")
    return grid
