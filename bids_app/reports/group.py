"""The group report."""

import io
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bids_app import __version__
from bids_app.group.analysis import Analysis
from bids_app.group.lesions import LesionStudy
from bids_app.group.summary import Summary
from bids_app.reports import charts
from bids_app.reports.page import data_uri, write_page
from bids_app.reports.scan_list import scan_list
from bids_app.schema import glossary
from bids_app.settings import GroupSettings
from bids_app.stats.raters import MEASURES

HEADLINES = {
    "Mean thickness (mm)": ("Cortex", "thickness"),
    "Cortex (mm³)": ("Cortex", "volume"),
    "Left hippocampus (mm³)": ("Left-Hippocampus", "volume"),
    "ICV (mm³)": ("ICV", "volume"),
}
INTENSITIES = {
    "WM mean": "wm_mean",
    "WM SD": "wm_sd",
    "Grey / white": "grey_white_ratio",
    "CSF / white": "csf_white_ratio",
}
SHOWN_COLUMNS = [  # of a contrast
    *("region", "measure", "estimate", "ci_low", "ci_high", "cohens_d", "cohens_d_low", "cohens_d_high", "r"),
    *("partial_eta2", "F", "p", "p_fdr", "n_people"),
]


def write_group_report(
    summary: Summary | None,
    analyses: list[Analysis],
    files: dict[str | None, dict[Path, str]],
    lesions: LesionStudy | None,
    settings: GroupSettings,
) -> Path:
    """`files` has each analysis's figures, with their captions."""
    tables = (_shown_tables(summary, analyses) if summary else {}) | (lesions.tables if lesions else {})
    with matplotlib.rc_context({"text.parse_math": False}):  # site names are text, whatever they hold
        figures = _figures(summary) if summary else {}
        if (scores := tables.pop("rater_scores", None)) is not None:
            figures["raters"] = charts.distributions({name: scores[name] for name in MEASURES}, scores["rater"])
        pictures = {name: _picture(figure) for name, figure in figures.items() if figure}
    content: dict[str, Any] = {}
    if summary:
        excluded = summary.design.excluded
        content = {
            "summary": summary,
            "analyses": analyses,
            "figures": {name: {_embedded(path): own[path] for path in own} for name, own in files.items()},
            "scans": scan_list(summary, settings.output_dir),
            "used_scans": int(excluded.isna().sum()),
            "used_people": summary.study.people[excluded.isna()].nunique(),
            "exclusions": excluded.value_counts().to_dict(),
        }
    path = settings.output_dir / "group.html"
    write_page(
        "group.html" if summary else "group_flair.html",
        path,
        lesions=lesions,
        settings=settings,
        version=__version__,
        glossary=glossary,
        pictures=pictures,
        tables={name: _rows(table) for name, table in tables.items()},
        **content,
    )
    return path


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


def _shown_tables(summary: Summary, analyses: list[Analysis]) -> dict[str, pd.DataFrame]:
    """By file, and shorter than the files: the strongest effects first, and strata only for the whole cortex."""
    tables = {name: table for name, table in summary.tables.items() if name not in ("change", "centiles")}
    for analysis in analyses:
        folder, table = f"{analysis.name}/" if analysis.name else "", analysis.tables["contrast"].sort_values("p")
        tables[f"{folder}contrast"] = table.filter(["contrast"] * (len(analysis.findings) > 1) + SHOWN_COLUMNS)
        if len(clusters := analysis.tables.get("clusters", pd.DataFrame())):
            tables[f"{folder}clusters"] = clusters.dropna(axis=1, how="all")
    if "agreement" in tables:
        tables["agreement"] = tables["agreement"].query("by == 'all' or region == 'Cortex'")
    return tables


def _rows(table: pd.DataFrame) -> dict[str, Any]:
    def text(cell: Any) -> str:
        if pd.isna(cell):
            return "n/a"
        return (
            f"{cell:{'.0f' if abs(float(cell)) >= 1000 else '.3g'}}"
            if isinstance(cell, float | np.floating)
            else str(cell)
        )

    return {"columns": list(table.columns), "rows": [list(map(text, row)) for row in table.itertuples(index=False)]}


def _embedded(path: Path) -> str:
    return data_uri(path.read_bytes(), "svg+xml" if path.suffix == ".svg" else "png")


def _picture(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="webp", pil_kwargs={"quality": 90})
    return data_uri(buffer.getvalue())
