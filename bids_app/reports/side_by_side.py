"""A subject's measured scans of one kind, next to each other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from bids_app.reports import names, tables
from bids_app.reports.measures import centile_key
from bids_app.reports.sections import Section
from bids_app.reports.tables import Column, Table

KEY_MEASURES = {
    ("Cortex", "thickness"): "Mean cortical thickness",
    ("ctx-lh-entorhinal", "thickness"): "Left entorhinal thickness",
    ("ctx-rh-entorhinal", "thickness"): "Right entorhinal thickness",
    ("Left-Hippocampus", "volume"): "Left hippocampus",
    ("Right-Hippocampus", "volume"): "Right hippocampus",
    ("Left-Lateral-Ventricle", "volume"): "Left lateral ventricle",
    ("Right-Lateral-Ventricle", "volume"): "Right lateral ventricle",
    ("Cortex", "volume"): "Cortical volume",
    ("ICV", "volume"): "Intracranial volume",
    ("Lesion", "volume_ml"): "Tumour",
    ("WMH", "volume_ml"): "White-matter lesions",
    ("Periventricular-WMH", "volume_ml"): "Periventricular",
    ("Deep-WMH", "volume_ml"): "Deep",
    ("WMH", "components"): "Number of lesions",
}
MAX_CONTRAST_CHANGE = 0.05  # of cortex over white matter. One scanner's repeat scans differ by less


@dataclass(frozen=True)
class Cell:
    value: str
    change: str  # since the first scan
    centile: str  # its key
    touched: bool


@dataclass(frozen=True)
class SideBySide:
    scans: Sequence[Section]

    @cached_property
    def values(self) -> pd.DataFrame:
        """A column a scan."""
        return pd.concat([scan.values for scan in self.scans], axis=1, ignore_index=True, sort=False)

    @property
    def dates(self) -> list[str]:
        """Each with the time since the first."""
        start, found = self.scans[0].visit.years, []
        for visit in (scan.visit for scan in self.scans):
            later = 0 if start is None or visit.years is None else visit.years - start
            found.append(", ".join(filter(None, [visit.date, f"+{later:.1f} years" * (later > 0)])))
        return found

    @cached_property
    def acquisitions(self) -> dict[str, list[str | None]]:
        """What is known of any of the scans."""
        described = [scan.visit.acquisition | {"Voxels": scan.voxels} for scan in self.scans]
        rows = {name: [own.get(name) for own in described] for known in described for name in known}
        return {name: cells for name, cells in rows.items() if any(cells)}

    @cached_property
    def differences(self) -> list[str]:
        """What makes a change between the scans doubtful."""
        statuses = [scan.results.status for scan in self.scans if scan.results]
        facts: dict[str, list] = {name.lower(): cells for name, cells in self.acquisitions.items()}
        facts["the kind of acquisition, by name"] = [
            tuple(re.findall("_(?:acq|ce|rec|echo)-[^_]+", scan.prefix.name)) for scan in self.scans
        ]
        facts["the version or models that measured them"] = [
            repr([*map(own.provenance.get, ("version", "models", "normalisation"))]) for own in statuses
        ]
        facts["having surfaces"] = ["surface_defects" in own.quality for own in statuses]
        facts["having a skull"] = [
            any("desc-intracranial" in name for name in own.outputs)
            for own in statuses
            if self.scans[0].suffix == "T1w"
        ]
        found = [name for name, cells in facts.items() if len({*cells} - {None}) > 1]
        ratios = [own.quality["grey_white_ratio"] for own in statuses if "grey_white_ratio" in own.quality]
        if ratios and max(ratios) - min(ratios) > MAX_CONTRAST_CHANGE:
            found.append(f"contrast (grey over white is {min(ratios):.2f} to {max(ratios):.2f})")
        return found

    def key_rows(self) -> list[tuple[str, str, list[Cell]]]:
        """Each key measure's name, unit and cells."""
        rows = []
        for (region, measure), title in KEY_MEASURES.items():
            if (region, measure) in self.values.index:
                values = self.values.loc[region, measure].to_numpy()
                cells = [
                    Cell(
                        tables.measured(value, measure),
                        tables.percent(value - values[0], values[0]).replace("n/a", "") if place else "",
                        centile_key(scan.prefix.name, region, measure),
                        region in scan.touched,
                    )
                    for place, (scan, value) in enumerate(zip(self.scans, values, strict=True))
                ]
                rows.append((title, names.MEASURES[measure][1], cells))
        return rows

    def table(self) -> Table:
        """Every measure that a scan has, with its change since the first."""
        values = self.values.dropna(how="all")
        regions, measures = (values.index.get_level_values(level) for level in ("region", "measure"))
        columns = [tables.region_column(regions), tables.measure_column(measures)]
        for place, scan in enumerate(self.scans):
            group, change = f"{scan.label or scan.suffix} {scan.visit.date or ''}", values[place] - values[0]
            columns.append(Column("Value", list(map(tables.measured, values[place], measures)), group=group))
            if place:
                cells = [tables.measured(*own, signed=True) for own in zip(change, measures, strict=True)]
                columns.append(Column("Change", cells, group=group))
                columns.append(Column("Change (%)", list(map(tables.percent, change, values[0])), group=group))
        return Table(columns, list(regions), {region: "tumour" for scan in self.scans for region in scan.touched})
