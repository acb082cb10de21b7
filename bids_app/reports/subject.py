"""A subject's report, built from what the output folder holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_app.io import lesions
from bids_app.io.derivatives import figure_path
from bids_app.io.status import Status, find_prefixes, read_status, status_path
from bids_app.io.tables import read_own_table
from bids_app.reports.page import data_uri, write_page
from bids_app.schema import glossary

FIGURES = {
    "mask": ("Brain mask", "The outline should enclose all of the brain. Everything farther from it is blanked."),
    "lesion": ("Lesion", "The outline is the mask from which the volumes come."),
    "bias": ("Bias field", "The gain that N4 removed."),
    "intensities": ("Intensities", "Each tissue's histogram, scaled to its own peak."),
    "outlines": ("White and pial outlines", "Blue is the white surface and red the pial surface."),
    "parcels": ("Parcels and structures", "A region has the same colour on both sides."),
    "thickness": ("Cortical thickness", "Each cortex voxel shows the thickness at the nearest white surface."),
    "freesurfer": (
        "Disagreement with FreeSurfer",
        "Yellow: cortex only here. Blue: cortex only in FreeSurfer. Red: other structures differ.",
    ),
}


@dataclass(frozen=True)
class Section:
    name: str
    suffix: str
    status: Status
    figures: list[tuple[str, str, str]]  # title, caption and picture
    regions: dict[str, dict[str, float]]
    lesion: dict[str, list[dict[str, Any]]]  # a FLAIR's tables, by ending
    touched: list[str]  # a T1w's regions with a lesion


def report_path(output_dir: Path, subject: str) -> Path:
    return output_dir / f"{subject}.html"


def write_subject_report(output_dir: Path, subject: str) -> None:
    sections = [
        _section(output_dir, prefix, suffix, status)
        for suffix in ("T1w", "FLAIR")
        for prefix in find_prefixes(output_dir, subject, suffix)
        if (status := read_status(status_path(output_dir, prefix, suffix)))
    ]
    write_page("subject.html", report_path(output_dir, subject), subject=subject, sections=sections, glossary=glossary)


def _section(output_dir: Path, prefix: Path, suffix: str, status: Status) -> Section:
    section = Section(prefix.name + "_FLAIR" * (suffix == "FLAIR"), suffix, status, [], {}, {}, [])
    if not status.measured:
        return section
    for name, (title, caption) in FIGURES.items():
        if (path := figure_path(output_dir, prefix, name, suffix)).exists():
            section.figures.append((title, caption, data_uri(path.read_bytes())))
    if suffix == "FLAIR":
        for ending in (lesions.VOLUMES, lesions.REGIONS, lesions.SCORES):
            if (table := lesions.vouched_table(output_dir, prefix, ending)) is not None:
                section.lesion[ending] = table.to_dict("records")
        return section
    section.touched.extend(lesions.regions_with_lesion(output_dir, prefix) or ())
    if (path := output_dir / f"{prefix}_morph.tsv").exists():
        for region, measure, value in read_own_table(path).itertuples(index=False):
            section.regions.setdefault(region, {})[measure] = value
    if (path := output_dir / f"{prefix}_desc-freesurfer_agreement.tsv").exists():
        for row in read_own_table(path).to_dict("records"):
            theirs = row["value"] if row["measure"] in ("dice", "hd95") else row["freesurfer"]
            section.regions.setdefault(row["region"], {})[f"freesurfer_{row['measure']}"] = theirs
    return section
