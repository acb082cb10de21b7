"""The paper's plots."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from bids_app.experiment.tables import AUGMENTED, DEFAULT, PLAIN, by_person, preindicator_effect
from bids_app.io.atomic import atomic
from bids_app.reports.charts import distributions

MAIN_CONDITIONS = [(PLAIN, "none"), (PLAIN, "wm"), (AUGMENTED, "none"), (AUGMENTED, "wm"), (DEFAULT, "landmarks")]


def draw_all(scores: pd.DataFrame, folder: Path) -> None:
    condition = scores["network"] + ", " + scores["form"]
    main = scores.set_index(["network", "form"]).index.isin(MAIN_CONDITIONS)
    measures = {"Cortex Dice": scores["dice_cortex"], "Mean thickness (mm)": scores["thickness"]}
    figures = {
        "dice": distributions(measures, condition),
        "dice_by_wm_sd": _dice_change(scores),
        "thickness": _thickness(scores),
        "contrast": distributions(measures, (scores["group"].astype("string") + ": " + condition).where(main)),
    }
    for name, figure in figures.items():
        if figure:
            with atomic(folder / f"{name}.png") as partial:
                figure.savefig(partial)


def _dice_change(scores: pd.DataFrame) -> Figure:
    figure = Figure((9, 3.5), layout="constrained")
    for axes, network in zip(figure.subplots(1, 2, sharey=True), (PLAIN, AUGMENTED), strict=True):
        axes.scatter("wm_sd_ratio", "change", data=preindicator_effect(scores, network))
        axes.axvline(1, color="red", linewidth=1)
        axes.axhline(0, color="black", linewidth=1)
        axes.set(title=network, xlabel="White matter's SD over the training set's", ylabel="Change in cortex Dice")
    return figure


def _thickness(scores: pd.DataFrame) -> Figure:
    figure = Figure((15, 3.3), layout="constrained")
    ours, theirs = by_person(scores, "thickness"), by_person(scores, "freesurfer_thickness")
    for axes, condition in zip(figure.subplots(1, len(MAIN_CONDITIONS), sharey=True), MAIN_CONDITIONS, strict=True):
        axes.scatter(theirs[condition], ours[condition])
        axes.axline((2.5, 2.5), slope=1, color="black", linewidth=1)
        axes.set(title=", ".join(condition), xlabel="FreeSurfer (mm)", ylabel="Measured (mm)")
    return figure
