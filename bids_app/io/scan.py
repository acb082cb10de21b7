"""A scan's place in a BIDS dataset."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bids_app.errors import UnusableScanError
from bids_app.io.images import scan_grid
from bids_app.settings import MAX_VOXEL_MM
from bids_app.volume import Grid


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
    def suffix(self) -> str:
        """`T1w` or `FLAIR`."""
        return self.relative.name.rpartition("_")[2].partition(".")[0]

    @property
    def is_magnitude(self) -> bool:
        return not re.search("_part-(?!mag_)", self.relative.name)

    @property
    def prefix(self) -> Path:
        """The relative path without its suffix and extension, which starts each derivative's name."""
        return self.relative.with_name(self.relative.name.rpartition("_")[0])

    def checked_grid(self) -> Grid:
        """From the header alone, refusing what cannot be measured."""
        grid, limit = scan_grid(self.path), MAX_VOXEL_MM[self.suffix]
        if grid.spacing.max() > limit:
            raise UnusableScanError(
                f"its {grid.spacing.max():.3g} mm slices are too thick; the limit is {limit:.0f} mm"
            )
        return grid

    def scanner(self) -> str | None:
        """Its make, model and field strength, from the sidecars that the scan inherits."""
        own = set(self.prefix.name.split("_"))
        metadata: dict[str, object] = {}
        for folder in reversed(self.relative.parents):
            for path in sorted((self.root / folder).glob(f"*{self.suffix}.json"), key=lambda path: len(path.name)):
                if own.issuperset(path.name.split("_")[:-1]):
                    with suppress(OSError, ValueError, TypeError):  # no measurement needs it
                        metadata |= json.loads(path.read_bytes())
        forms = {"Manufacturer": "{}", "ManufacturersModelName": "{}", "MagneticFieldStrength": "{} T"}
        return " ".join(form.format(metadata[key]) for key, form in forms.items() if key in metadata) or None
