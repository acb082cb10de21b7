"""Whether training did any good."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.networks.cards import read_card
from bids_app.training.samples import Sample

log = logging.getLogger(__name__)


def scores(row: dict[str, float]) -> dict[str, float]:
    """A validation's scores: overlaps, and errors whose names end in `_mm`."""
    return {name: value for name, value in row.items() if name not in ("step", "loss")}


def merit(row: dict[str, float]) -> float:
    """The overlaps less half the errors. A score that could not be taken counts as the worst."""
    terms = [1 - value / 2 if name.endswith("_mm") else value for name, value in scores(row).items()]
    return float(np.nan_to_num(np.array(terms, float)).sum())


def warn_of_seen_scans(validation: Sequence[Sample], parent: dict[str, Any] | None) -> None:
    """Cards know their scans by file name."""
    trained = set()
    while parent:
        trained |= {name for names in parent["data"]["training"].values() for name in names}
        parent = parent["parent"]
    if seen := sorted(trained & {sample.image.name for sample in validation}):
        log.warning(
            "The parent model trained on %s, so validation flatters it and says little about new scans. "
            "Name other people with --validation-label",
            ", ".join(seen),
        )


def report(card_path: Path) -> None:
    card = read_card(card_path)
    first, last = card["history"][0], card["history"][-1]
    for name, value in card["validation_accuracy"].items():
        if first["step"] == 0:
            log.info("Validation %s: %.3f before, %.3f after, %.3f kept", name, first[name], last[name], value)
        else:
            log.info("Validation %s: %.3f", name, value)
    if card.get("kept_step") == 0:
        log.warning(
            "Fine-tuning did not improve on the parent, so %s holds the parent's weights. "
            "Train for longer, or on more scans, in a new folder",
            card_path.parent,
        )
    else:
        log.info("Use the model with --model %s", card_path.parent)
