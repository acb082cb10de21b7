"""Charts of an analysis: subcortical effects, and trajectories."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from bids_app.group.analysis import Analysis, Finding
from bids_app.group.trajectories import REGIONS, axes_of
from bids_app.schema import labels
from bids_app.stats.contrasts import ALPHA
from bids_app.stats.model import YEARS

STRUCTURES = (*labels.SUBCORTICAL, "Lateral-Ventricle")
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")  # Okabe and Ito's
MAX_PEOPLE = 300  # drawn behind a trajectory


def subcortical_figure(finding: Finding) -> Figure | None:
    """An omnibus test has no interval, and no such figure."""
    if finding.effect_size == "partial_eta2":
        return None
    grouped = finding.effect_size == "cohens_d"
    columns = ["cohens_d", "cohens_d_low", "cohens_d_high"] if grouped else ["estimate", "ci_low", "ci_high"]
    volumes = finding.table[finding.table["measure"] == "volume"].set_index("region")
    sides = {side: volumes.reindex([f"{side}-{name}" for name in STRUCTURES]) for side in ("Left", "Right")}
    if all(rows["p"].isna().all() for rows in sides.values()):
        return None
    figure = Figure((3.5, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="0.6", linewidth=0.6)
    for (side, rows), shift, colour in zip(sides.items(), (-0.17, 0.17), COLOURS, strict=False):
        (value, low, high), places = rows[columns].to_numpy(float).T, np.arange(len(rows)) + shift
        axes.hlines(places, low, high, colour, linewidth=1, label=side)
        axes.scatter(value, places, 14, np.where(rows["p_fdr"] < ALPHA, colour, "white"), edgecolors=colour, zorder=3)
    axes.set_yticks(range(len(STRUCTURES)), [name.removesuffix("-area").replace("-V", " v") for name in STRUCTURES])
    axes.invert_yaxis()
    axes.set_xlabel((finding.scale if grouped else "Adjusted slope (mm³ a unit)") + ", with 95% CI")
    axes.set_title(finding.title, fontsize="medium")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def trajectory_figure(analysis: Analysis) -> Figure | None:
    if (table := analysis.tables.get("trajectories")) is None:
        return None
    model, (axis, column) = analysis.model, axes_of(analysis.model)
    people, groups = model.visits["person"], list(table["group"].unique())
    shown = people.isin(people.unique()[:: people.nunique() // MAX_PEOPLE + 1])
    regions = [
        (key, title)
        for key, title in REGIONS.items()
        if key in set(zip(table["region"], table["measure"], strict=True))
    ]
    figure = Figure((1.8 * max(len(regions), 2), 2.3), layout="constrained")
    for axes, (key, title) in zip(figure.subplots(1, len(regions), squeeze=False)[0], regions, strict=True):
        points = pd.DataFrame({"x": model.variables[axis], "y": analysis.values[key]})[shown].dropna()
        curves, lines = table[(table["region"] == key[0]) & (table["measure"] == key[1])], []
        for group, colour in zip(groups, COLOURS, strict=False):
            own = points[model.variables.loc[points.index, column] == group] if column else points
            paths = [path.to_numpy() for _, path in own.groupby(people) if len(path) > 1]
            axes.add_collection(LineCollection(paths, colors=colour, linewidths=0.3, alpha=0.25))
            axes.plot(own["x"], own["y"], ".", color=colour, markersize=1.5, alpha=0.3)
            curve = curves[curves["group"] == group]
            axes.fill_between(curve["at"], curve["ci_low"], curve["ci_high"], color=colour, alpha=0.3, linewidth=0)
            lines += axes.plot(curve["at"], curve["estimate"], color=colour, linewidth=1.4, zorder=3)
        axes.set(xlabel="Years since the first visit" if axis == YEARS else str(axis).capitalize(), ylabel=title)
    if column:
        figure.legend(lines, groups, loc="outside upper center", ncols=len(groups), frameon=False)
    return figure
