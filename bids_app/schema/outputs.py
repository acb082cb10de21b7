"""The names of a scan's outputs. Each is an ending, which follows the source's path without its suffix."""

import re
from pathlib import Path

from bids_app.schema.labels import TISSUE_INDEX

PREPROC = "desc-preproc_T1w.nii.gz"
BRAIN_MASK = "desc-brain_mask.nii.gz"
INTRACRANIAL_MASK = "desc-intracranial_mask.nii.gz"
APARCASEG = "desc-aparcaseg_dseg.nii.gz"
TISSUES = "dseg.nii.gz"
TISSUE_PROBABILITIES = {tissue: f"label-{tissue}_probseg.nii.gz" for tissue in TISSUE_INDEX}
THICKNESS = "thickness.nii.gz"
MORPH = "morph.tsv"
WORKING_MAPS = "desc-working_maps.nii.gz"
SURFACES = ("white", "pial", "midthickness", "inflated", "sphere")
VERTEX_MAPS = ("thickness", "curv", "sulc")
FREESURFER_AGREEMENT = "desc-freesurfer_agreement.tsv"

# Of glioma. `schema.lesions` has every kind's.
FLAIR_BRAIN_MASK = "desc-flairbrain_mask.nii.gz"
LESION_VOLUMES = "lesion.tsv"
LESION_REGIONS = "desc-regions_lesion.tsv"
RATER_SCORES = "desc-raters_agreement.tsv"

LABEL_TABLE = "desc-aparcaseg_dseg.tsv"  # at the top of the output folder
FORMER = {APARCASEG: "seg-aparcaseg_dseg.nii.gz"}  # before 0.3.0
EDITABLE = ("_mask.nii.gz", "_dseg.nii.gz", "_dseg.label.gii")  # people correct these by hand
NOT_IN_BIDS = (
    "*.html",
    "figures",
    "group",
    "*_morph.*",
    "*_thickness.*",
    "*_xfm.*",
    "*_maps.*",
    "*.gii",
    "*_status.json",
    "*_agreement.*",
    "*_lesion.*",
    "slurm",
)


def status(record: str) -> str:
    return f"desc-{record}_status.json"


def transform(source: str, target: str, extension: str = ".txt", desc: str = "") -> str:
    return f"from-{source}_to-{target}_mode-image_{f'desc-{desc}_' if desc else ''}xfm{extension}"


def surface(hemi: str, kind: str) -> str:
    return f"hemi-{hemi}_{'space-fsaverage_desc-reg_' * (kind == 'sphere')}{kind}.surf.gii"


def vertex_map(hemi: str, measure: str, space: str | None = None) -> str:
    """`space` may carry a density, as in `fsLR_den-32k`."""
    return f"hemi-{hemi}_{f'space-{space}_' if space else ''}{measure}.shape.gii"


def vertex_labels(hemi: str, atlas: str) -> str:
    return f"hemi-{hemi}_seg-{atlas}_dseg.label.gii"


def atlas_labels(atlas: str, extension: str = ".nii.gz") -> str:
    return f"desc-{atlas}_dseg{extension}"


def atlas_table(atlas: str) -> str:
    return f"seg-{atlas}_{MORPH}"


def figure(name: str, suffix: str = "T1w") -> str:
    return f"desc-{name}_{suffix}.webp"


def layers(name: str, suffix: str = "T1w") -> str:
    """Of the subject page's viewer."""
    return f"desc-{name}_{suffix}.layers"


def is_head_figure(name: str) -> bool:
    """Whether it is the layers or the picture of a scan's head, which a failed scan may have too."""
    return bool(re.search(r"desc-[a-z]*(head_\w+\.layers|mask_\w+\.webp)$", name))


def sidecar(image: str) -> str:
    return image.removesuffix(".nii.gz") + ".json"


def output_path(prefix: Path, ending: str) -> Path:
    """Relative to the output folder."""
    folder = Path(prefix.parts[0], "figures") if ending.endswith((".webp", ".layers")) else prefix.parent
    return folder / f"{prefix.name}_{ending}"
