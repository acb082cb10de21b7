"""Writing the group folder, with a data dictionary beside each of our own tables."""

from collections.abc import Callable, Iterable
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
    for name in set(known) - tables.keys():  # an earlier run's table would contradict this one
        (folder / f"{name}.tsv").unlink(missing_ok=True)
        (folder / f"{name}.json").unlink(missing_ok=True)
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")
        write_json(folder / f"{name}.json", describe(table.columns))
