"""Writing the group folder, with a data dictionary beside each of our own tables."""

import logging
from collections.abc import Callable, Container, Iterable
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pandas as pd

from bids_app.group import layouts, lesions
from bids_app.group.analysis import TABLES as ANALYSIS_TABLES
from bids_app.group.analysis import Analysis
from bids_app.group.dictionary import describe_analysis_columns, describe_columns, describe_lesion_columns
from bids_app.group.maps import write_maps
from bids_app.group.summary import TABLES, Summary
from bids_app.io.atomic import write_json, write_text
from bids_app.io.tables import write_table
from bids_app.schema.lesions import KINDS

MODEL_TEXT = "model.txt"


def export(summary: Summary, folder: Path) -> None:
    study, excluded = summary.study, summary.design.excluded
    tables = summary.tables | {
        "morph_wide": layouts.wide_table(study, study.values, excluded),
        "morph_long": layouts.long_table(study, excluded),
    }
    if summary.harmonised is not None:
        tables["morph_wide_combat"] = layouts.wide_table(study, summary.harmonised, excluded)
    set_aside(folder, _table_files(folder, {*TABLES, "morph_wide_combat"} - tables.keys()))
    _write(folder, tables, lambda _, columns: describe_columns(columns, study))
    # These layouts have no column to mark exclusions.
    t1ws = study.usable[~study.flair_only]
    for name, table in layouts.freesurfer_tables(t1ws).items():
        write_table(table, folder / "freesurfer" / name, missing="NaN")
    for name, table in layouts.enigma_tables(t1ws).items():
        write_table(table, folder / "enigma" / name, missing="NA")


def export_analysis(analysis: Analysis, folder: Path) -> list[Path]:
    """Its tables, its maps and the sentence that names its model. Returns the files."""
    _write(folder, analysis.tables, lambda name, columns: describe_analysis_columns(name, columns, analysis.sentence))
    write_text(folder / MODEL_TEXT, f"{analysis.sentence}\n")
    maps = [
        path
        for finding in analysis.findings
        for measure, table in finding.maps.items()
        for path in write_maps(table, folder / "maps", finding.stem, measure)
    ]
    return [*_table_files(folder, analysis.tables), folder / MODEL_TEXT, *maps]


def export_lesions(studies: Iterable[lesions.LesionStudy], folder: Path) -> None:
    tables = {lesions.file_name(own.kind, name): table for own in studies for name, table in own.tables.items()}
    possible = {lesions.file_name(kind, name) for kind in KINDS for name in lesions.TABLES}
    set_aside(folder, _table_files(folder, possible - tables.keys()))
    _write(folder, tables, lambda _, columns: describe_lesion_columns(columns))


def analysis_files(folder: Path, name: str | None, but: Container[Path] = ()) -> list[Path]:
    """The results that an analysis has in its folder."""
    tables = _table_files(folder, [*ANALYSIS_TABLES, *["exclusions"] * bool(name)])
    patterns = (
        MODEL_TEXT,
        "maps/contrast-*.gii",
        "figures/contrast-*.png",
        "figures/contrast-*.svg",
        "figures/trajectories.svg",
    )
    return [path for path in (*tables, *(path for own in patterns for path in folder.glob(own))) if path not in but]


def set_aside(folder: Path, paths: list[Path]) -> None:
    """Earlier results, which could contradict this run's, go to a folder named for when they were written."""
    if not paths:
        return
    time = f"{datetime.fromtimestamp(max(path.stat().st_mtime for path in paths), UTC):%Y%m%dT%H%M%SZ}"
    places = (folder / "earlier" / (f"{time}-{number}" if number else time) for number in count())
    earlier = next(place for place in places if not place.exists())
    for path in paths:
        (target := earlier / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    names = dict.fromkeys(path.relative_to(folder).parts[0] for path in paths if path.suffix != ".json")
    logging.getLogger(__name__).warning("The earlier %s no longer hold, and are now in %s", ", ".join(names), earlier)


def _table_files(folder: Path, names: Iterable[str]) -> list[Path]:
    tables = filter(Path.exists, (folder / f"{name}.tsv" for name in sorted(names)))
    return [path for table in tables for path in (table, table.with_suffix(".json")) if path.exists()]


def _write(folder: Path, tables: dict[str, pd.DataFrame], describe: Callable[[str, pd.Index], object]) -> None:
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")
        write_json(folder / f"{name}.json", describe(name, table.columns))
