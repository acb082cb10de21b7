"""One scan's part of its subject's page."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.errors import UnusableScanError
from bids_app.io.images import load_grid
from bids_app.io.lesions import regions_with_lesion
from bids_app.io.results import Results
from bids_app.reports import advice, lesion, measures, viewer
from bids_app.reports.layers import Layer
from bids_app.reports.links import anchor
from bids_app.reports.page import data_uri
from bids_app.reports.tables import Table
from bids_app.reports.visits import Visit
from bids_app.schema import outputs
from bids_app.schema.lesions import KINDS
from bids_app.settings import Lesion

TITLES = {None: "T1w", "glioma": "FLAIR, glioma", "wmh": "FLAIR, WMH"}
INTENSITIES = {"intensities": "Each tissue's intensities, scaled to its own peak."}
# What was drawn before there was a viewer.
EARLIER_FIGURES = {
    "mask": "The brain mask. Everything farther from it is blanked.",
    "lesion": "The lesion mask, from which the volumes come.",
    "bias": "The gain that N4 removed.",
    "outlines": "Blue is the white surface and red the pial surface.",
    "parcels": "Parcels and structures. A region has the same colour on both sides.",
    "thickness": "Cortical thickness.",
    "freesurfer": "Yellow: cortex only here. Blue: cortex only in FreeSurfer. Red: other structures differ.",
}


@dataclass(frozen=True)
class Section:
    """It has no results if the dataset has the scan, but no run has begun it."""

    prefix: Path
    kind: Lesion | None  # a FLAIR has a section for each; a T1w has none
    results: Results | None
    visit: Visit
    flairs: list["Section"] = field(default_factory=list)  # of its session

    @property
    def suffix(self) -> str:
        return "FLAIR" if self.kind else "T1w"

    @property
    def name(self) -> str:
        return anchor(self.prefix.name, self.kind)

    @property
    def label(self) -> str:
        """What sets it apart from its subject's other scans of the kind."""
        return " ".join(self.prefix.name.split("_")[1:])

    @property
    def title(self) -> str:
        return f"{self.label} {self.subtitle}".strip()

    @property
    def subtitle(self) -> str:
        return TITLES[self.kind]

    @property
    def state(self) -> str:
        return self.results.status.state if self.results else "missing"

    @property
    def measured(self) -> Results | None:
        return self.results if self.results and self.results.status.measured else None

    @cached_property
    def values(self) -> pd.Series | None:
        """By region and measure."""
        table = self._table(KINDS[self.kind].volumes if self.kind else outputs.MORPH)
        if self.kind == "wmh" and table is not None and self.regions is not None:  # the mean of several T1w scans
            lobes = self.regions.groupby("region", sort=False)["lesion_ml"].mean().reset_index(name="value")
            table = pd.concat([table, lobes.assign(measure="volume_ml")])
        return None if table is None else table.set_index(["region", "measure"])["value"]

    @cached_property
    def regions(self) -> pd.DataFrame | None:
        """Where its lesions lie in the T1w."""
        return self._table(KINDS[self.kind].regions) if self.kind else None

    @property
    def headline(self) -> str:
        if not self.results:
            return "The dataset has this scan, but no run has measured it."
        if not (status := self.results.status).measured:
            return advice.sentence(status.error or "its run has not finished")
        if self.values is None:
            return "Its table is missing. Run the participant level again."
        if self.kind:
            side = self.layers.get("glioma", {}).get("left_share")
            words = (
                lesion.describe_wmh(self.values)
                if self.kind == "wmh"
                else lesion.describe_tumour(self.values, self.regions, side)
            )
            return (
                f"{words}{', by a corrected mask' * ('lesion' in (status.provenance.get('corrected_sha256') or ()))}."
            )
        return "" if status.flags else "No check found a fault."

    @cached_property
    def voxels(self) -> str | None:
        ending = KINDS[self.kind].brain_mask if self.kind else outputs.BRAIN_MASK
        with suppress(UnusableScanError):
            if self.results and (path := self.results.file(ending)):
                return " × ".join(f"{side:.2g}" for side in sorted(load_grid(path).spacing)) + " mm"
        return None

    @cached_property
    def layers(self) -> dict[str, Layer]:
        return viewer.scan_layers(self.results) if self.results else {}

    def viewer(self) -> dict[str, Any] | None:
        """With the session's lesions: those of this very FLAIR, or those that were registered to this T1w."""
        layers = dict(self.layers)
        for other in self.flairs if self.measured else ():
            if not (other.kind and other.results and (layer := other.layers.get(other.kind))):
                continue
            if self.kind:
                layers |= {other.kind: layer} if other.prefix == self.prefix else {}
            elif (motion := viewer.to_t1w(other.results, KINDS[other.kind], self.prefix.name)) is not None:
                layers[other.kind] = layer | {"affine": motion @ layer["affine"]}
        return viewer.describe_viewer(layers)

    def figures(self) -> list[tuple[str, str]]:
        """Each with its caption."""
        captions = INTENSITIES if "head" in self.layers else EARLIER_FIGURES | INTENSITIES
        results, tag = self.measured, KINDS[self.kind].tag if self.kind else ""
        paths = {name: results and results.file(outputs.figure(tag + name, self.suffix)) for name in captions}
        return [(data_uri(path.read_bytes()), captions[name]) for name, path in paths.items() if path]

    @cached_property
    def scores(self) -> pd.DataFrame | None:
        return self._table(KINDS[self.kind].scores) if self.kind else None

    @cached_property
    def agreement(self) -> pd.DataFrame | None:
        return self._table(outputs.FREESURFER_AGREEMENT)

    @cached_property
    def touched(self) -> list[str]:
        results = None if self.kind else self.measured
        return (regions_with_lesion(results.output_dir, self.prefix) or []) if results else []

    def tables(self) -> dict[str, Table]:
        if not (results := self.measured) or self.values is None:
            return {}
        if self.kind:
            found = {
                "raters": None if self.scores is None else lesion.rater_table(self.scores),
                "touched": lesion.touched_table(self.regions) if self.kind == "glioma" else None,
                "wmh": lesion.wmh_table(self.values) if self.kind == "wmh" else None,
            }
        else:
            found = {
                "regions": measures.region_table(self.name, self.values, self.touched),
                "freesurfer": None if self.agreement is None else measures.freesurfer_table(self.agreement),
                "quality": measures.quality_table(results.status.quality, [own.code for own in results.status.flags]),
            }
        return {name: table for name, table in found.items() if table}

    def _table(self, ending: str) -> pd.DataFrame | None:
        return self.results.table(ending) if self.results else None
