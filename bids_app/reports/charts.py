"""The group report's charts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MAX_POINTS = 150  # of a box


def distributions(measures: Mapping[str, pd.Series], by: pd.Series) -> Figure | None:
    """A panel for each measure that has values, with a box for each level."""
    measures = {title: values for title, values in measures.items() if values[by.notna()].notna().any()}
    if not measures:
        return None
    levels = sorted(by.dropna().unique())
    figure = Figure((12, 1.2 + 0.28 * min(len(levels), 80)), 100, layout="constrained")
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, (title, values) in zip(panels, measures.items(), strict=True):
        _boxes(axes, [values[by == level].dropna().to_numpy() for level in levels])
        axes.set_title(title, fontsize="medium")
        axes.locator_params("x", nbins=4)
    panels[0].set_yticks(range(len(levels)), [f"{level[:30]} ({(by == level).sum()})" for level in levels])
    panels[0].invert_yaxis()
    return figure


def _boxes(axes: Axes, samples: list[np.ndarray]) -> None:
    axes.boxplot(
        samples, positions=range(len(samples)), orientation="horizontal", widths=0.65, flierprops={"markersize": 3}
    )
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, MAX_POINTS)
    for place, sample in enumerate(samples):
        shown = sample[:: len(sample) // MAX_POINTS + 1]
        axes.plot(shown, place + jitter[: len(shown)], ".", color="#2a6fb0", alpha=0.5, markersize=4)


def bland_altman(pairs: Mapping[str, tuple[pd.Series, pd.Series]]) -> Figure:
    figure = Figure((12, 3), 100, layout="constrained")
    for axes, (title, (ours, theirs)) in zip(
        figure.subplots(1, len(pairs), squeeze=False)[0], pairs.items(), strict=True
    ):
        difference = ours - theirs
        axes.plot((ours + theirs) / 2, difference, ".", color="#2a6fb0", alpha=0.6)
        for spread, style in ((0, "-"), (-1.96, ":"), (1.96, ":")):
            axes.axhline(
                difference.mean() + spread * np.nan_to_num(difference.std()),
                color="black",
                linestyle=style,
                linewidth=1,
            )
        axes.set(title=title, xlabel="Mean of the two", ylabel="Ours minus FreeSurfer")
    return figure
