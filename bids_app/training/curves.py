"""Learning curves."""

from pathlib import Path

from matplotlib.figure import Figure

from bids_app.io.atomic import atomic


def draw_curves(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    training, validation = figure.subplots(1, 2)
    for name in history[-1]:
        if name != "step":
            axes = training if name == "loss" else validation
            axes.plot([row["step"] for row in history], [row.get(name) for row in history], "o-", label=name)
    training.set(title="Training loss", xlabel="Step")
    validation.set(title="Held-out scans", xlabel="Step")
    validation.legend()
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)
