"""Finding and checking model cards, without importing torch."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from bids_app.errors import UsageError
from bids_app.settings import Task

FORMAT_VERSION = 3
# Format 1 held the 20th percentile of the ventricles. Their median lay this much higher in five training scans.
CSF_MEDIAN_SHIFT = 0.017
SHIPPED = Path(__file__).parents[1] / "models"


def find_cards(bundles: Sequence[Path] = ()) -> dict[Task, Path]:
    """Each task's card, from the last bundle that has one, or else the shipped one."""
    cards: dict[Task, Path] = {}
    for bundle in (SHIPPED, *bundles):
        found = {task: bundle / f"{task}.json" for task in get_args(Task) if (bundle / f"{task}.json").exists()}
        if not found:
            raise UsageError(f"{bundle}: no model card here. Give the output folder of the train level")
        cards |= found
    return cards


def card_to_fine_tune(task: Task, bundles: Sequence[Path]) -> Path:
    card = find_cards(bundles)[task]
    if bundles and card.parent not in bundles:
        raise UsageError(f"{bundles[-1]}: no {task} model here. Use --fine-tune to start from the shipped one")
    return card


def read_card(path: Path) -> dict[str, Any]:
    """The card, once it is known to describe the weights beside it. An older format is brought up to date."""
    try:
        card = json.loads(path.read_bytes())
        if card["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path}: this model needs a newer version of bids_app")
        if card["task"] != path.stem:
            raise UsageError(f"{path}: this model was trained for the task {card['task']}")
        if hashlib.sha256(path.with_suffix(".safetensors").read_bytes()).hexdigest() != card["sha256"]:
            raise UsageError(f"{path}: the weights do not match this card's checksum. Copy the bundle again")
        if card["format_version"] == 1 and card["task"] == "anatomy":
            card["statistics"]["csf"] += CSF_MEDIAN_SHIFT
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path}: not a readable model bundle ({error!r})") from None
    return card
