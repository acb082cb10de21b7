"""An analysis's figures as files for a paper: maps at 300 dpi, and charts as vectors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from bids_app.group.analysis import Analysis, Finding
from bids_app.group.fsaverage import load_parcels
from bids_app.io.atomic import atomic
from bids_app.reports.cortex import cortex_figure
from bids_app.reports.effects import subcortical_figure, trajectory_figure
from bids_app.schema import labels
from bids_app.stats.contrasts import ALPHA

DPI = 300
STYLE: dict[Any, object] = {
    "font.size": 7,
    "text.parse_math": False,  # levels are text, whatever they hold
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "bids_app",  # the same results give the same file
}
GREYS = "Light grey is below the threshold, and dark grey was not tested. Parcel borders are approximate."


def write_figures(analysis: Analysis, folder: Path) -> dict[Path, str]:
    """Each file, with its caption."""
    captions = {}
    with matplotlib.rc_context(STYLE):
        for name, figure, caption in _figures(analysis):
            if figure:
                with atomic(folder / name) as partial:
                    figure.savefig(partial, dpi=DPI, metadata={"Date": None})
                captions[folder / name] = caption
    return captions


def _figures(analysis: Analysis) -> Iterator[tuple[str, Figure | None, str]]:
    regions = pd.Series(load_parcels()).map(labels.PARCEL_NAMES)
    for finding in analysis.findings:
        for measure in ("thickness", "area"):
            parcels = finding.table[finding.table["measure"] == measure].set_index("region").reindex(regions)
            yield _map(finding, parcels, measure, "parcel", "p_fdr", "FDR")
            if measure in finding.maps:
                yield _map(finding, finding.maps[measure], measure, "vertex", "p_fwe", "family-wise p")
        caption = f"{finding.title}: subcortical volumes. Filled points pass FDR < {ALPHA}."
        yield f"{finding.stem}_subcortical.svg", subcortical_figure(finding), caption
    caption = "The model's adjusted means with 95% limits, over the values as measured."
    yield "trajectories.svg", trajectory_figure(analysis), caption


def _map(
    finding: Finding, vertices: pd.DataFrame, measure: str, unit: str, p: str, threshold: str
) -> tuple[str, Figure | None, str]:
    size, title = finding.effect_size, f"{finding.title}. {measure.title()} by {unit}, at {threshold} < {ALPHA}"
    values, passed, figure = vertices[size].to_numpy(float), (vertices[p] < ALPHA).to_numpy(), None
    if vertices[p].notna().any():
        title += "" if passed.any() else ": none passes"
        figure = cortex_figure(values, passed, title, finding.scale, signed=size != "partial_eta2")
    return f"{finding.stem}_{unit}_{measure}.png", figure, f"{title}. {GREYS}"
