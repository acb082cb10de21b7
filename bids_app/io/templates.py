"""The templates that `--output-spaces` names."""

import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path

from bids_app.errors import UsageError

BUNDLED = "MNI152NLin2009aSym"


@dataclass(frozen=True)
class Space:
    name: str
    resolution: int | None
    image: Path
    mask: Path | None  # None when the image has no skull

    def ending(self, native: str) -> str:
        """A native file name's ending in this space. BIDS puts `res` after `seg` and before `desc`."""
        parts = native.split("_")
        if self.resolution:
            parts.insert(native.startswith("seg-"), f"res-{self.resolution}")
        return "_".join([f"space-{self.name}", *parts])


def bundled_template(kind: str = "t1") -> Path:
    """Nilearn's ICBM152 2009a symmetric at 1 mm, without the skull: `t1`, `gm` or `wm`."""
    nilearn = importlib.util.find_spec("nilearn")  # importing it takes seconds
    assert nilearn is not None and nilearn.origin is not None
    return Path(nilearn.origin).parent / "datasets" / "data" / f"mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz"


def find_space(request: str) -> Space:
    """Resolve `NAME` or `NAME:res-N`. TemplateFlow downloads what its folder lacks."""
    if request == BUNDLED:
        return Space(BUNDLED, None, bundled_template(), None)
    if not (match := re.fullmatch(r"([A-Za-z0-9]+)(?::res-(\d+))?", request)):
        raise UsageError(f"--output-spaces {request}: expected a TemplateFlow name, such as MNI152NLin2009cAsym:res-2")
    name, resolution = match[1], int(match[2]) if match[2] else None
    try:
        from templateflow import api  # importing it fills a folder in the home directory

        query = {"resolution": resolution or 1, "extension": ".nii.gz", "atlas": None}
        image, mask = (
            api.get(name, suffix="T1w", desc=None, **query),
            api.get(name, suffix="mask", desc="brain", **query),
        )
    except Exception as error:
        raise UsageError(
            f"--output-spaces {request}: TemplateFlow could not provide it ({error}). "
            f"Without a network, set TEMPLATEFLOW_HOME to a folder that has it, or use {BUNDLED}"
        ) from None
    if not (isinstance(image, Path) and isinstance(mask, Path)):
        raise UsageError(f"--output-spaces {request}: TemplateFlow has no single T1w image and brain mask by that name")
    return Space(name, resolution, image, mask)
