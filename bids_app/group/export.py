"""Writing the group folder, with a data dictionary beside each of our own tables."""

import logging
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from bids_app.group import layouts, lesions
from bids_app.group.analysis import TABLES, Analysis
from bids_app.group.dictionary import describe_columns, describe_lesion_columns
from bids_app.io.atomic import write_json
from bids_app.io.tables import write_table


def export(analysis: Analysis, folder: Path) -> None:
    study, excluded = analysis.study, analysis.excluded
    tables = analysis.tables | {
        "morph_wide": layouts.wide_table(study, study.values, excluded),
        "morph_long": layouts.long_table(study, excluded),
    }
    if analysis.harmonised is not None:
        tables["morph_wide_combat"] = layouts.wide_table(study, analysis.harmonised, excluded)
    _replace(folder, (*TABLES, "morph_wide_combat"), tables, lambda columns: describe_columns(columns, analysis))

    passed: pd.DataFrame = study.values.where(study.included, axis=0)  # these layouts have no column to mark exclusions
    for name, table in layouts.freesurfer_tables(passed).items():
        write_table(table, folder / "freesurfer" / name, missing="NaN")
    for name, table in layouts.enigma_tables(passed).items():
        write_table(table, folder / "enigma" / name, missing="NA")


def export_lesions(study: lesions.LesionStudy | None, folder: Path) -> None:
    _replace(folder, lesions.TABLES, study.tables if study else {}, describe_lesion_columns)


def _replace(
    folder: Path, known: Iterable[str], tables: dict[str, pd.DataFrame], describe: Callable[[pd.Index], object]
) -> None:
    for name in sorted(set(known) - tables.keys()):
        _set_aside(folder / f"{name}.tsv")
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")
        write_json(folder / f"{name}.json", describe(table.columns))


def _set_aside(table: Path) -> None:
    """An earlier run's table, which could contradict this run's, goes to a folder named for when it was written."""
    if table.exists():
        earlier = table.parent / "earlier" / f"{datetime.fromtimestamp(table.stat().st_mtime, UTC):%Y%m%dT%H%M%SZ}"
        earlier.mkdir(parents=True, exist_ok=True)
        for path in filter(Path.exists, (table.with_suffix(".json"), table)):
            path.replace(earlier / path.name)
        logging.getLogger(__name__).warning("This run makes no %s. The last one is now in %s", table.name, earlier)
