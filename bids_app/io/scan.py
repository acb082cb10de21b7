"""A scan's place in a BIDS dataset."""

import re
from dataclasses import dataclass
from pathlib import Path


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
    def is_magnitude(self) -> bool:
        return not re.search("_part-(?!mag_)", self.relative.name)

    @property
    def prefix(self) -> Path:
        """The relative path without its suffix and extension, which starts each derivative's name."""
        return self.relative.with_name(self.relative.name.rpartition("_")[0])
