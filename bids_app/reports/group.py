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
from bids_app.reports import charts
from bids_app.reports.cortex import cortex_figure
from bids_app.reports.page import data_uri, write_page
from bids_app.reports.scan_list import scan_list
from bids_app.schema import glossary, labels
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


def write_group_report(analysis: Analysis | None, lesions: LesionStudy | None, settings: GroupSettings) -> Path:
    tables = (_shown_tables(analysis) if analysis else {}) | (lesions.tables if lesions else {})
    with matplotlib.rc_context({"text.parse_math": False}):  # site names are text, whatever they hold
        figures = _figures(analysis) if analysis else {}
        if (scores := tables.pop("rater_scores", None)) is not None:
            figures["raters"] = charts.distributions({name: scores[name] for name in MEASURES}, scores["rater"])
        pictures = {name: _picture(figure) for name, figure in figures.items() if figure}
    content: dict[str, Any] = {}
    if analysis:
        used = analysis.excluded.isna()
        content = {
            "analysis": analysis,
            "scans": scan_list(analysis, settings.output_dir),
            "used_scans": int(used.sum()),
            "used_people": analysis.design.people[used].nunique(),
            "exclusions": analysis.excluded.value_counts().to_dict(),
        }
    path = settings.output_dir / "group.html"
    write_page(
        "group.html" if analysis else "group_flair.html",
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


def _figures(analysis: Analysis) -> dict[str, Figure | None]:
    study, design = analysis.study, analysis.design
    values, quality = study.values[study.included], study.quality[study.included]
    headlines = {title: values[key] for title, key in HEADLINES.items() if key in values}
    figures = {}
    for name, column in (("site", design.site), ("group", design.groups)):
        if column is not None:
            figures[name] = charts.distributions(headlines, column[study.included])
    if design.site is not None:
        intensities = {title: quality[name] for title, name in INTENSITIES.items() if name in quality}
        figures["intensities"] = charts.distributions(intensities, design.site[study.included])
    if (contrast := analysis.tables.get("contrast")) is not None:
        column, title = ("cohens_d", "Cohen's d") if design.groups is not None else ("r", "Pearson's r")
        parcels = contrast[(contrast["measure"] == "thickness") & contrast["region"].isin(labels.PARCEL_NAMES.values())]
        if effects := parcels.set_index("region")[column].dropna().to_dict():
            figures["cortex"] = cortex_figure(effects, title)
    theirs = study.freesurfer[study.included]
    pairs = {title: (values[key], theirs[key]) for title, key in HEADLINES.items() if key in values and key in theirs}
    if pairs := {title: pair for title, pair in pairs.items() if (pair[0] - pair[1]).notna().any()}:
        figures["agreement"] = charts.bland_altman(pairs)
    return figures


def _shown_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Shorter than the files: the strongest effects first, and strata only for the whole cortex."""
    tables = dict(analysis.tables)
    if "contrast" in tables:
        hidden = ["mean_a", "mean_b", "model", "n_people", "n_visits", "se", "df", "t_adjusted"]
        tables["contrast"] = tables["contrast"].sort_values("p_adjusted").drop(columns=hidden, errors="ignore")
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


def _picture(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="webp", pil_kwargs={"quality": 90})
    return data_uri(buffer.getvalue())
