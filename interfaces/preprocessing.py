"""The first steps of every scan."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bids_app.errors import UnusableScanError, naming
from bids_app.image import brainmask
from bids_app.image.conform import conform
from bids_app.interfaces.step import Findings, Step
from bids_app.io.derivatives import Derivatives
from bids_app.io.images import load_volume
from bids_app.io.masks import load_mask
from bids_app.networks.bundle import Model, load_model
from bids_app.networks.inference import choose_device
from bids_app.volume import Volume


@dataclass(frozen=True)
class ModelInput:
    """The checksum makes Nipype's cache notice new weights."""

    card: Path
    sha256: str
    device: str

    def load(self) -> Model:
        return load_model(self.card, choose_device(self.device))


class Conform(Step):
    gives = ("scan", "scale")

    @staticmethod
    def compute(derivatives: Derivatives) -> tuple[Volume, float]:
        derivatives.scan.checked_grid()
        return conform(load_volume(derivatives.scan.path))


class SkullStrip(Step):
    gives = ("mask", "icv", "findings")

    @staticmethod
    def compute(
        scan: Volume, model: ModelInput, corrected: Path | None, tumour: bool
    ) -> tuple[Volume, float, Findings]:
        network = model.load().network
        if not corrected:
            found = brainmask.strip_skull(scan, network, tumour=tumour)
            return found.mask, found.icv, Findings()
        drawn, icv = load_mask(corrected, scan.grid), math.nan
        with naming(corrected):
            mask = brainmask.adopt(drawn)
        with suppress(UnusableScanError):  # finding no brain may be why the mask was drawn
            icv = brainmask.strip_skull(scan, network).icv
        return mask, icv, Findings(notes=[f"The brain mask is {corrected}."])
