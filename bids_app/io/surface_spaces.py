"""The surface templates that `--output-spaces` names."""

import re
from dataclasses import dataclass
from pathlib import Path

from bids_app.errors import UnusableScanError, UsageError
from bids_app.io.gifti import load_arrays
from bids_app.schema.legends import HEMIS

USUAL_DENSITY = {"fsaverage": "164k", "fsLR": "32k"}
ALIASES = {"fsaverage6": "fsaverage:den-41k", "fsaverage7": "fsaverage"}
ALWAYS_WRITTEN = ("fsaverage5", "fsnative")


@dataclass(frozen=True)
class SurfaceSpace:
    name: str
    density: str
    spheres: tuple[Path, ...]  # left and right, in register with fsaverage

    @property
    def entities(self) -> str:
        """What follows `space-` in a file's name."""
        return f"{self.name}_den-{self.density}"


def is_surface_space(request: str) -> bool:
    return request.startswith((*USUAL_DENSITY, *ALWAYS_WRITTEN))


def find_surface_space(request: str) -> SurfaceSpace:
    """Resolve `NAME[:den-D]`. TemplateFlow downloads what its folder lacks."""
    if not (parts := re.fullmatch(r"(fsaverage|fsLR)(?::den-([0-9]+k))?", ALIASES.get(request, request))):
        raise UsageError(f"--output-spaces {request}: expected fsaverage or fsLR, perhaps with a density: fsLR:den-32k")
    name, density = parts[1], parts[2] or USUAL_DENSITY[parts[1]]
    query = {"density": density, "suffix": "sphere", "desc": None, "space": "fsaverage" if name == "fsLR" else None}
    try:
        from templateflow import api  # importing it fills a folder in the home directory

        spheres = tuple(api.get(name, hemi=hemi, extension=".surf.gii", raise_empty=True, **query) for hemi in HEMIS)
        if any(len(load_arrays(path)) != 2 for path in spheres):
            raise UnusableScanError("its sphere is not a mesh")
    except Exception as error:
        raise UsageError(
            f"--output-spaces {request}: TemplateFlow could not provide its {density} spheres ({error}). "
            "Without a network, set TEMPLATEFLOW_HOME to a folder that has them; fsaverage5 is always written"
        ) from None
    return SurfaceSpace(name, density, spheres)
