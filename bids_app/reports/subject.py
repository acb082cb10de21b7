"""A subject's report, built from what the output folder holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_app.io.lesions import regions_with_lesion
from bids_app.io.results import Results, read_results
from bids_app.io.status import Status, find_prefixes
from bids_app.reports.page import data_uri, write_page
from bids_app.schema import glossary, outputs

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
LESION_TABLES = {"volumes": outputs.LESION_VOLUMES, "regions": outputs.LESION_REGIONS, "scores": outputs.RATER_SCORES}


@dataclass(frozen=True)
class Section:
    name: str
    suffix: str
    status: Status
    figures: list[tuple[str, str, str]]  # title, caption and picture
    regions: dict[str, dict[str, float]]
    lesion: dict[str, list[dict[str, Any]]]  # a FLAIR's tables
    touched: list[str]  # a T1w's regions with a lesion


def report_path(output_dir: Path, subject: str) -> Path:
    return output_dir / f"{subject}.html"


def write_subject_report(output_dir: Path, subject: str) -> None:
    sections = [
        _section(results, suffix)
        for suffix in ("T1w", "FLAIR")
        for prefix in find_prefixes(output_dir, subject, suffix)
        if (results := read_results(output_dir, prefix, suffix))
    ]
    write_page("subject.html", report_path(output_dir, subject), subject=subject, sections=sections, glossary=glossary)


def _section(results: Results, suffix: str) -> Section:
    section = Section(results.prefix.name + "_FLAIR" * (suffix == "FLAIR"), suffix, results.status, [], {}, {}, [])
    for name, (title, caption) in FIGURES.items():
        if path := results.file(outputs.figure(name, suffix)):
            section.figures.append((title, caption, data_uri(path.read_bytes())))
    for name, ending in LESION_TABLES.items():
        if (table := results.table(ending)) is not None:
            section.lesion[name] = table.to_dict("records")
    if (table := results.table(outputs.MORPH)) is not None:
        section.touched.extend(regions_with_lesion(results.output_dir, results.prefix) or ())
        for region, measure, value in table.itertuples(index=False):
            section.regions.setdefault(region, {})[measure] = value
    if (table := results.table(outputs.FREESURFER_AGREEMENT)) is not None:
        for row in table.to_dict("records"):
            theirs = row["value"] if row["measure"] in ("dice", "hd95") else row["freesurfer"]
            section.regions.setdefault(row["region"], {})[f"freesurfer_{row['measure']}"] = theirs
    return section
