"""Vertex maps on fsaverage5 as GIFTI files: the scans', and an analysis's results."""

from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.errors import InvalidDatasetError, UnusableScanError
from bids_app.io import gifti
from bids_app.io.atomic import atomic
from bids_app.io.results import read_results
from bids_app.schema.legends import HEMIS
from bids_app.schema.outputs import output_path, vertex_map
from bids_app.surfaces.fsaverage import VERTICES

MEASURES = ("thickness", "area")
STATISTICS = {  # by column
    **{"estimate": "effect", "cohens_d": "d", "r": "r", "partial_eta2": "eta2", "t": "t", "F": "F", "tfce": "tfce"},
    **{"p": "p", "p_fdr": "pfdr", "p_fwe": "pfwe", "n_visits": "n"},
}


def find_maps(output_dir: Path, prefix: Path) -> dict[str, list[Path]]:
    """By measure, both hemispheres' files, where a scan has them and they are current."""
    results, found = read_results(output_dir, prefix), {}
    for measure in MEASURES:
        endings = [vertex_map(hemi, measure, "fsaverage5") for hemi in HEMIS]
        paths = [output_dir / output_path(prefix, ending) for ending in endings]
        if all(map(Path.exists, paths)) and (
            not results or all(results.is_current(own, "surfaces") for own in endings)
        ):
            found[measure] = paths
    return found


def read_map(paths: list[Path]) -> np.ndarray:
    halves = []
    for path in paths:
        try:
            halves.append(gifti.load_arrays(path)[0].reshape(VERTICES))
        except (UnusableScanError, ValueError, AttributeError):
            raise InvalidDatasetError(
                f"{path}: not a GIFTI map of {VERTICES:,} values. Delete it, and run the participant level again"
            ) from None
    return np.concatenate(halves)


def write_maps(table: pd.DataFrame, folder: Path, stem: str, measure: str) -> list[Path]:
    """A file for each hemisphere and statistic."""
    paths = []
    for column in table.columns.intersection(list(STATISTICS)).drop(["F"] if "t" in table else []):
        halves = table[column].to_numpy(np.float32).reshape(2, VERTICES)
        for hemi, values in zip(HEMIS, halves, strict=True):
            paths.append(folder / f"{stem}_{vertex_map(hemi, measure, f'fsaverage5_stat-{STATISTICS[column]}')}")
            with atomic(paths[-1]) as partial:
                gifti.save_map(values, hemi, column, partial)
    return paths
