"""When each person's visits took place."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.errors import InvalidDatasetError
from bids_app.io.cells import to_dates, to_numbers
from bids_app.io.participants import Participants, read_scan_times
from bids_app.stats.model import YEARS

VISIT = ["participant_id", "session_id"]


def visit_years(
    scans: pd.DataFrame, cells: pd.DataFrame, participants: Participants, bids_dir: Path
) -> tuple[pd.Series, list[str]]:
    """Each scan's years since the person's first visit: the user's own, or else from dates or ages; and warnings."""
    visits = scans[VISIT].drop_duplicates()
    people = visits["participant_id"]
    repeated = people.duplicated(keep=False)

    def changes(clock: pd.Series) -> pd.Series:
        return clock.groupby(people).transform("nunique") > 1

    def numbers(name: str) -> pd.Series:
        with suppress(KeyError, InvalidDatasetError):  # a model that uses the column will say what is wrong with it
            return to_numbers(cells.loc[visits.index, name])
        return pd.Series(np.nan, visits.index)

    warnings, years = [], numbers(YEARS)
    if not changes(years).any():
        dates = _dates(visits, participants, bids_dir) if repeated.any() else years
        dated = changes(dates) | dates.notna().groupby(people).transform("all")
        clock = dates.where(dated, (ages := numbers("age")).where(changes(ages)))
        years = (clock - clock.groupby(people).transform("min")).where(repeated, 0.0)
        if len(aged := people[~dated & changes(ages)].unique()):
            warnings.append(f"For want of dates, the time between visits is taken from age for {', '.join(aged)}.")
    if len(unknown := people[repeated & years.isna()].unique()):
        warnings.append(
            "Visits without an acq_time have no years, and their order is taken from the sessions' names "
            f"for {', '.join(unknown)}."
        )
    by_visit = scans[VISIT].merge(visits.assign(years=years), how="left")
    return by_visit["years"].set_axis(scans.index), warnings


def visit_time(participants: Participants, bids_dir: Path, subject: str, session: str) -> tuple[str, str] | None:
    """Its `acq_time` as typed, with the file and line."""
    row = participants.rows.get((subject.casefold(), session.casefold()))
    own = (row.cells["acq_time"], row.origin) if row and "acq_time" in row.cells else None
    return own or read_scan_times(bids_dir, subject, session)


def _dates(visits: pd.DataFrame, participants: Participants, bids_dir: Path) -> pd.Series:
    """In years. Everyone's dates help to tell days from months."""
    found = {}
    for name, subject, session in visits.dropna().itertuples():
        if dated := visit_time(participants, bids_dir, subject, session):
            found[name] = dated
    if not found:
        return pd.Series(np.nan, visits.index)
    cells, origins = zip(*found.values(), strict=True)
    labels = [f"{name} ({origin})" for name, origin in zip(found, origins, strict=True)]
    dates = to_dates(pd.Series(cells, labels, name="acq_time")).set_axis(list(found))
    return ((dates - dates.min()) / pd.Timedelta(days=365.25)).reindex(visits.index)
