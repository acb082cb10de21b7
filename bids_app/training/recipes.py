"""What each recipe trains with, unless the settings say otherwise."""

from dataclasses import dataclass
from typing import Any

from bids_app.settings import Recipe, Task, TrainingSettings

FINE_TUNING_RATE = 0.003


@dataclass(frozen=True)
class Defaults:
    normalisation: str | None = None  # its form
    learning_rate: float = 0.01


RECIPES: dict[tuple[Task, Recipe], Defaults] = {
    ("anatomy", "default"): Defaults("landmarks"),
    ("anatomy", "paper"): Defaults("wm", learning_rate=0.03),
    ("glioma", "default"): Defaults("wm"),
    ("glioma", "paper"): Defaults("nyul"),
    ("wmh", "default"): Defaults("mode"),
}


def defaults_of(settings: TrainingSettings, parent: dict[str, Any] | None) -> Defaults:
    """`parent` is the card of the model to fine-tune, whose form of normalisation is kept."""
    usual = RECIPES.get((settings.task, settings.recipe), Defaults())
    if parent:
        usual = Defaults(parent["recipe"].get("normalisation") or usual.normalisation, FINE_TUNING_RATE)
    return Defaults(settings.normalisation or usual.normalisation, settings.learning_rate or usual.learning_rate)
