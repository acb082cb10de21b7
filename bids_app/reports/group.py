"""The group report, and its methods as files."""

import io
import textwrap
import time
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from bids_app.group.analysis import Analysis
from bids_app.group.lesions import LesionStudy, file_name
from bids_app.group.summary import Summary
from bids_app.io.atomic import write_text
from bids_app.io.ratings import RatingSheet, read_rating_sheets
from bids_app.reports import charts, lesion, names, scan_list
from bids_app.reports.findings import results_of
from bids_app.reports.links import link_reports
from bids_app.reports.page import data_uri, write_page
from bids_app.reports.paper import GREYS
from bids_app.reports.study_methods import study_methods
from bids_app.reports.study_tables import lesion_tables, study_tables
from bids_app.settings import GroupSettings
from bids_app.stats.raters import measures_of

HEADLINES = {
    "Mean thickness (mm)": ("Cortex", "thickness"),
    "Cortex (mm³)": ("Cortex", "volume"),
    "Left hippocampus (mm³)": ("Left-Hippocampus", "volume"),
    "ICV (mm³)": ("ICV", "volume"),
    "WMH, ln(mL + 0.1)": ("WMH", "log_volume"),
}
INTENSITIES = {
    "WM mean": "wm_mean",
    "WM SD": "wm_sd",
    "Grey / white": "grey_white_ratio",
    "CSF / white": "csf_white_ratio",
}


def write_group_report(
    summary: Summary | None,
    analyses: list[Analysis],
    files: dict[str | None, dict[Path, str]],
    lesions: list[LesionStudy],
    ratings: RatingSheet,
    settings: GroupSettings,
) -> Path:
    """`files` has each analysis's figures, with their captions. The subjects' pages get their centiles and links."""
    output_dir, frames = settings.output_dir, summary.tables if summary else {}
    with matplotlib.rc_context({"text.parse_math": False}):  # site names are text, whatever they hold
        figures = _figures(summary) if summary else {}
        for study in lesions:
            if (scores := study.tables.get("rater_scores")) is not None:
                panels = {textwrap.fill(lesion.SCORES[name], 16): scores[name] for name in measures_of(scores)}
                figures[study.kind] = charts.distributions(panels, scores["rater"])
        pictures = {name: _picture(figure) for name, figure in figures.items() if figure}
    methods = study_methods(summary, analyses, lesions)
    write_text(settings.folder / "methods.txt", methods.text)
    write_text(settings.folder / "methods.bib", methods.bibtex)
    write_page(
        "group.html",
        path := output_dir / "group.html",
        summary=summary,
        analyses=[(analysis, results_of(analysis, files[analysis.name])) for analysis in analyses],
        lesions=[(study, lesion_tables(study, output_dir), lesion.in_words(study.verdict or "")) for study in lesions],
        pictures=pictures,
        tables=study_tables(frames),
        methods=methods,
        checker=_checker(scan_list.scan_list(summary, analyses, lesions, output_dir), summary, ratings, settings),
        greys=GREYS,
        file_name=file_name,
    )
    link_reports(output_dir, frames.get("centiles"))
    return path


def _checker(
    rows: list[scan_list.Row], summary: Summary | None, sheet: RatingSheet, settings: GroupSettings
) -> dict[str, Any]:
    """The ratings are saved to the file that the study's tables follow, which may be a saved analysis's own."""
    used, named = sheet.ratings, settings.ratings
    if summary and (saved := summary.design.settings.ratings):
        sheet, named = read_rating_sheets([saved], [row["scan"] for row in rows]), saved
    filed = scan_list.filed_ratings(sheet, used, named)
    scans = [row | {"pictures": len(row["pictures"])} for row in rows]
    return {
        "data": {"scans": scans, "filed": filed, "states": names.STATES, "written": round(1000 * time.time())},
        "pictures": scan_list.embedded_pictures(rows, settings.output_dir),
        "destination": named or Path(settings.folder.name, filed["name"]),
    }


def _figures(summary: Summary) -> dict[str, Figure | None]:
    study, design = summary.study, summary.design
    values, quality = study.usable[study.included], study.quality[study.included]
    headlines = {title: values[key] for title, key in HEADLINES.items() if key in values}
    figures = {}
    for name, column in (("site", design.site), ("group", design.groups)):
        if column is not None:
            figures[name] = charts.distributions(headlines, column[study.included])
    if design.site is not None:
        intensities = {title: quality[name] for title, name in INTENSITIES.items() if name in quality}
        figures["intensities"] = charts.distributions(intensities, design.site[study.included])
    theirs = study.freesurfer[study.included]
    pairs = {title: (values[key], theirs[key]) for title, key in HEADLINES.items() if key in values and key in theirs}
    if pairs := {title: pair for title, pair in pairs.items() if (pair[0] - pair[1]).notna().any()}:
        figures["agreement"] = charts.bland_altman(pairs)
    return figures


def _picture(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="webp", pil_kwargs={"quality": 90})
    return data_uri(buffer.getvalue())
