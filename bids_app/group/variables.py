"""The columns that a model or a subset may name, read as numbers or levels."""

import pandas as pd

from bids_app.errors import InvalidDatasetError
from bids_app.group.study import Study
from bids_app.io.cells import capped_ages, choose, looks_numeric, to_levels, to_numbers

OWN = ["participant_id", "session_id", "state", "rating", "pipeline", "scanner", "voxel_mm", "years"]


class Variables:
    """The user's columns, and ours where they have none of that name. `notes` says what was not read as typed."""

    def __init__(self, study: Study) -> None:
        ours = pd.concat([study.scans[OWN], study.head_size.rename("ICV"), study.quality.add_prefix("qc_")], axis=1)
        self.table = pd.concat([study.cells, ours.loc[:, ~ours.columns.str.lower().isin(study.cells.columns)]], axis=1)
        self.study = study
        self.notes: dict[str, str] = {}

    def name(self, wanted: str) -> str:
        if not self.study.participants.rows and wanted.casefold() not in self.table.columns.str.casefold():
            raise InvalidDatasetError(f"the column {wanted!r} needs a participants.tsv at the top of the dataset")
        return choose(wanted, self.table.columns, "column")

    def is_numeric(self, name: str) -> bool:
        if name not in self.study.cells:
            return self.table[name].dtype == float
        listed = set(self.levels(name).dropna()) <= self.study.participants.levels.get(name, set())
        return not listed and looks_numeric(self.table[name].replace(capped_ages(self.table[name]).tolist(), "0"))

    def levels(self, name: str) -> pd.Series:
        return to_levels(self.table[name])

    def numbers(self, name: str) -> pd.Series:
        column = self.table[name]
        if column.dtype == float:
            return column
        if len(capped := capped_ages(column)):
            cells = " and ".join(f"{cell} is read as {cell.rstrip(' +')}" for cell in capped.unique())
            self.notes[name] = f"In {name}, {cells}, which may be too young: {', '.join(capped.index)}."
        rows = [
            f"{scan} ({origin})" if (origin := self.study.participants.origin(subject, session, name)) else scan
            for scan, subject, session in self.study.scans[OWN[:2]].itertuples()
        ]
        return to_numbers(column.set_axis(rows)).set_axis(column.index)

    def site(self, wanted: str | None) -> pd.Series | None:
        """By default the column `site`, if it has values."""
        if wanted or ("site" in self.table and self.table["site"].notna().any()):
            return self.levels(self.name(wanted or "site"))
        return None
