"""Model bundles: a folder with `<task>.safetensors` and the card `<task>.json`."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from bids_app.errors import UsageError
from bids_app.io.atomic import atomic, write_json
from bids_app.networks.architecture import Architecture, Network
from bids_app.networks.autoencoder import Autoencoder
from bids_app.networks.cards import FORMAT_VERSION, read_card
from bids_app.networks.inference import place
from bids_app.networks.park import ParkUNet
from bids_app.networks.unet import UNet


@dataclass(frozen=True)
class Model:
    network: Network
    card: dict[str, Any]


def build_network(architecture: Architecture) -> Network:
    if architecture.dimensions == 2:
        return Autoencoder(architecture)
    return {"default": UNet, "paper": ParkUNet}[architecture.recipe](architecture)


def load_model(card_path: Path, device: torch.device | None = None) -> Model:
    card = read_card(card_path)
    try:
        network = build_network(Architecture(**card["architecture"]))
        network.load_state_dict(safetensors.torch.load_file(card_path.with_suffix(".safetensors")))
    except (KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise UsageError(f"{card_path}: the weights do not fit the card's architecture ({error})") from None
    return Model(place(network, device or torch.device("cpu")).eval(), card)


def save_model(model: Model, card_path: Path) -> None:
    """Store the weights in half precision, and complete the card with what loading needs."""
    state = model.network.state_dict()
    weights = safetensors.torch.save({name: value.half().cpu().contiguous() for name, value in state.items()})
    with atomic(card_path.with_suffix(".safetensors")) as partial:
        partial.write_bytes(weights)
    identity = {
        "format_version": FORMAT_VERSION,
        "sha256": hashlib.sha256(weights).hexdigest(),
        "architecture": asdict(model.network.architecture),
    }
    write_json(card_path, model.card | identity)
