"""The templates that `--output-spaces` names."""

import importlib.util
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from bids_app.errors import UsageError

BUNDLED = "MNI152NLin2009aSym"
NILEARN_DATA = "https://raw.githubusercontent.com/nilearn/nilearn/main/nilearn/datasets/data"
REQUEST = re.compile(r"[A-Za-z0-9]+(:cohort-[A-Za-z0-9]+|:res-0*[1-9][0-9]*)*")


@dataclass(frozen=True)
class Space:
    name: str  # with any cohort, as sMRIPrep's transforms have it: MNIPediatricAsym+1
    resolution: int | None
    image: Path
    mask: Path | None  # None when the image has no skull
    uri: str  # of the image

    def ending(self, native: str) -> str:
        """A native file name's ending in this space. BIDS puts `res` after `seg` and before `desc`."""
        parts = native.split("_")
        if self.resolution:
            parts.insert(native.startswith("seg-"), f"res-{self.resolution}")
        return "_".join([f"space-{self.name}", *parts])


def bundled_template(kind: str = "t1") -> Path:
    """Nilearn's ICBM152 2009a symmetric at 1 mm, without the skull: `t1`, `gm` or `wm`."""
    return _nilearn_data() / f"mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz"


def bundled_fsaverage(kind: str, side: str) -> Path:
    return _nilearn_data() / "fsaverage5" / f"{kind}_{side}.gii.gz"


def _nilearn_data() -> Path:
    nilearn = importlib.util.find_spec("nilearn")  # importing it takes seconds
    assert nilearn is not None and nilearn.origin is not None
    return Path(nilearn.origin).parent / "datasets" / "data"


def find_space(request: str) -> Space:
    """Resolve `NAME[:cohort-C][:res-N]`. TemplateFlow downloads what its folder lacks."""
    if request == BUNDLED:
        return Space(BUNDLED, None, bundled_template(), None, f"{NILEARN_DATA}/{bundled_template().name}")
    name, *modifiers = request.split(":")
    given = dict(modifier.partition("-")[::2] for modifier in modifiers)
    if not REQUEST.fullmatch(request) or len(given) < len(modifiers):
        raise UsageError(
            f"--output-spaces {request}: expected a TemplateFlow name, "
            "such as MNI152NLin2009cAsym:res-2 or MNIPediatricAsym:cohort-1"
        )
    cohort, resolution = given.get("cohort"), int(given["res"]) if "res" in given else None
    try:
        files = _fetch(name, cohort, resolution)
    except Exception as error:
        raise UsageError(
            f"--output-spaces {request}: TemplateFlow could not provide it ({error}). "
            f"Without a network, set TEMPLATEFLOW_HOME to a folder that has it, or use {BUNDLED}"
        ) from None
    if not files:
        raise UsageError(
            f"--output-spaces {request}: TemplateFlow has no single T1w image and brain mask by that name. "
            "A template with cohorts needs one, as in MNIPediatricAsym:cohort-1"
        )
    return Space(f"{name}+{cohort}" if cohort else name, resolution, *files, _uri(files[0]))


def templateflow_home() -> Path:
    from templateflow import conf

    return Path(conf.TF_HOME)


def _uri(image: Path) -> str:
    """In TemplateFlow's archive. A template of the user's own has only its path."""
    from templateflow import conf

    with zipfile.ZipFile(conf.load_data("templateflow-skel.zip")) as archive:
        public = [name for name in archive.namelist() if name.endswith(f"/{image.name}")]
    return f"{conf.TF_S3_ROOT}/{public[0]}" if public else image.absolute().as_uri()


def _fetch(name: str, cohort: str | None, resolution: int | None) -> tuple[Path, Path] | None:
    """The head and its brain mask: by default at resolution 1, or the only ones of a template that names none."""
    from templateflow import api  # importing it fills a folder in the home directory

    kinds = [("T1w", None, None), ("mask", "brain", None), ("mask", None, "brain")]  # a mask is named in either way
    for size in [1, None] if resolution is None else [resolution]:
        shared = {"cohort": cohort, "resolution": size, "extension": ".nii.gz", "atlas": None, "density": None}
        queries = [shared | {"suffix": suffix, "desc": desc, "label": label} for suffix, desc, label in kinds]
        single = [query for query in queries if len(api.ls(name, **query)) == 1]
        if queries[0] in single and len(single) > 1:
            return api.get(name, **single[0]), api.get(name, **single[1])
    return None
