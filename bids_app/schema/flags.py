"""The codes of flags and failures. Programs read the code, and people the message."""

from dataclasses import dataclass
from typing import Literal

FlagCode = Literal[
    # A QC measure of this name is outside its usual range.
    "score",
    "cnr",
    "wm_unevenness",
    "template_overlap",
    "asymmetry",
    "mean_thickness",
    "surface_defects",
    "surface_distortion",
    "surface_crossings",
    # What the scan cannot measure.
    "coarse_voxels",
    "cut_brain",
    "no_signal",
    "saturated",
    "cavity",
    "ghosting",
    "enhancement",
    # Lesions.
    "doubtful_contrast",
    "cut_lesion",
    "raters_disagree",
    "lesion_touches",
    "lesion_unplaced",
    "tumour_excluded",
    "tumour_counted",
    "no_ventricles",
    # The run.
    "step_failed",
    "rerun_failed",
    "uncoded",  # from a record of format 1 or 2
]

FailureCode = Literal[
    "unusable_input",
    "out_of_memory",
    "killed",  # by a signal, which is most often the kernel's for lack of memory
    "timeout",
    "stopped",
    "crashed",
    "unwritable",
    "file_in_the_way",
    "uncoded",
]

# Why the surfaces are refused. That is no fault of its own: another flag says why there is no thickness.
NEEDS_THICKNESS = "surfaces need a scan that gives thickness"
NO_SURFACES = "A scan without thickness has no surfaces or areas."


@dataclass(frozen=True)
class Flag:
    """A doubt about results that are kept."""

    code: FlagCode
    message: str


@dataclass(frozen=True)
class Failure:
    code: FailureCode
    message: str
    mask_in_doubt: bool = False
