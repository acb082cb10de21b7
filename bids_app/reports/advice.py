"""What each flag and failure means for the person who checks the scan."""

from dataclasses import dataclass

from bids_app.reports import names
from bids_app.schema import labels
from bids_app.schema.flags import FailureCode, Flag, FlagCode


@dataclass(frozen=True)
class Advice:
    title: str
    distrust: str
    remedy: str
    rule: str = ""  # when it is flagged, if the message has no limit


_OUTLINES = "Scroll through the outlines. If they leave the tissues' borders, rate the scan fail."
_MASK = "Switch on the mask. If it is wrong, correct it and run again with --derivatives."
_WITHHELD = "The regions named are n/a. Their neighbours may be displaced."
_DAMAGE = "Find the place in the viewer. If the labels around it are wrong too, rate the scan fail."
_ALL_BUT_ICV = "Everything but the intracranial volume, which is why the rest is n/a."
_VERTICES = "Area, the parcels' borders and the vertex maps."
_AGAIN = "Run the participant level again. Finished scans are not measured twice."

FLAGS: dict[FlagCode, Advice] = {
    "score": Advice("Low quality score", "Thickness most, and the volumes of cortex and white matter.", _OUTLINES),
    "cnr": Advice("Low contrast", "Thickness, and the volumes of cortex and deep grey matter.", _OUTLINES),
    "wm_unevenness": Advice(
        "Uneven white matter", "Thickness and volumes wherever the signal is dark or patchy.", _OUTLINES
    ),
    "template_overlap": Advice("Unusual brain mask", "Every number, and most of all the intracranial volume.", _MASK),
    "asymmetry": Advice(
        "Unequal hemispheres",
        "The smaller hemisphere's numbers and the whole-brain totals, unless the difference is real.",
        "Switch on the labels and the mask, and compare the sides. Rate the scan fail if tissue was missed.",
    ),
    "mean_thickness": Advice("Unusual thickness", "Thickness and cortical volume, unless the outlines fit.", _OUTLINES),
    "surface_defects": Advice("Many surface defects", _VERTICES, _OUTLINES),
    "surface_distortion": Advice("Distorted surface", _VERTICES, _OUTLINES),
    "surface_crossings": Advice(
        "Crossing surfaces", "The meshes, in tools that need a solid. The tables stand.", _OUTLINES
    ),
    "coarse_voxels": Advice(
        "Coarse voxels",
        "The volumes of small structures, and any comparison with finer scans.",
        "Use a finer scan of this visit if there is one. Otherwise compare it only with scans like it.",
    ),
    "cut_brain": Advice(
        "Brain cut off",
        "Whatever lies on the cut: the regions named, or the lesion's volume.",
        "Check whether the source has more slices. The rest can be used if it looks right.",
    ),
    "no_signal": Advice(
        "Missing signal", _WITHHELD, _DAMAGE, "a blank from about 6 mm across cuts into white or deep grey matter"
    ),
    "saturated": Advice(
        "Saturated signal",
        _WITHHELD,
        "Convert the scan again without clipping its intensities.",
        "over 1 mL of solid tissue is at the highest value",
    ),
    "cavity": Advice("Cavity", _WITHHELD, _DAMAGE, "the core of a dark space is over 3 mL, where brain should be"),
    "ghosting": Advice("Motion or ghost", _ALL_BUT_ICV, "Use another run of this visit if there is one."),
    "enhancement": Advice(
        "Contrast agent",
        "Thickness and every volume but the intracranial one.",
        "Use the scan from before the contrast agent.",
    ),
    "doubtful_contrast": Advice(
        "May not be FLAIR",
        "The lesion's mask and volumes.",
        "Check that the fluid is dark and the cortex brighter than white matter. If not, rename the scan.",
    ),
    "cut_lesion": Advice(
        "Lesion cut off", "The lesion's volume, which is a lower bound.", "Check whether the source has more slices."
    ),
    "raters_disagree": Advice(
        "Raters disagree",
        "The consensus, and the scores against it.",
        "Check that no rater's mask is empty by mistake.",
        "some raters' masks are empty and others are not",
    ),
    "lesion_touches": Advice(
        "Touched by a tumour",
        "The regions named, and the whole-brain volumes. The group statistics leave them out.",
        "Check the tumour's outline. If it is wrong, correct it and run again with --derivatives.",
        "a tumour covers 0.1 mL or 2% of a region",
    ),
    "lesion_unplaced": Advice(
        "Tumour not placed",
        "Any region. The group statistics leave them all out.",
        "Run the participant level again with --lesions glioma.",
    ),
    "tumour_excluded": Advice(
        "Tumour left out",
        "Every white-matter lesion volume, since oedema and lesion look alike. The group statistics leave them out.",
        "Check the tumour's outline. If there is none, give an empty tumour mask with --derivatives.",
        "the scan has any tumour",
    ),
    "tumour_counted": Advice(
        "Tumour has changed",
        "Every white-matter lesion volume. The group statistics leave them out.",
        "Run the participant level again with --lesions glioma wmh.",
    ),
    "no_ventricles": Advice(
        "No ventricles found",
        "The total too, since the scan may be unlike FLAIR. Periventricular and deep volume are n/a.",
        "Look at the scan. Rate it fail if the outlines miss lesions or take in other tissue.",
    ),
    "step_failed": Advice(
        "A part is missing",
        "None, but that step's outputs are missing.",
        "If the cause can be mended, run the participant level again.",
    ),
    "rerun_failed": Advice(
        "A later run failed", "All, if you expected the later run's settings or mask.", f"Mend the cause. {_AGAIN}"
    ),
    "uncoded": Advice("Flagged", "Those that the message names.", "Look at the pictures before you use the numbers."),
}
_MEMORY = f"Allow more memory or fewer --nprocs. {_AGAIN}"
FAILURES: dict[FailureCode | None, str] = {
    "unusable_input": f"Mend or replace the file, or list it in .bidsignore. {_AGAIN}",
    "out_of_memory": _MEMORY,
    "killed": _MEMORY,
    "timeout": f"Check that the machine is not overloaded. {_AGAIN}",
    "crashed": "Run it again with -v, which shows the traceback.",
    "unwritable": f"Make the output folder writable. {_AGAIN}",
    "file_in_the_way": f"Move that file. {_AGAIN}",
}


def advise(flag: Flag) -> Advice:
    return FLAGS.get(flag.code, FLAGS["uncoded"])


def message_and_regions(flag: Flag) -> tuple[str, list[str]]:
    """Some messages end with a list of regions, which the page sets apart."""
    start, _, end = flag.message.rpartition(": ")
    regions = end.removesuffix(".").split(", ")
    if start and {*regions} <= {"ICV", *labels.REGIONS}:
        return f"{start}:", [names.region(own).lower() for own in regions]
    return flag.message, []


def remedy(code: FailureCode | None) -> str:
    return FAILURES.get(code, _AGAIN)


def sentence(cause: str) -> str:
    """A failure's cause, which may begin with a path."""
    start = cause[0].upper() if cause.partition(" ")[0].isalpha() else cause[0]
    return names.plain(f"{start}{cause[1:].removesuffix('.')}.")
