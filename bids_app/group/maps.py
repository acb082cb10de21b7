"""Vertex maps on fsaverage5 as GIFTI files: the scans', and an analysis's results."""

import zlib
from pathlib import Path
from xml.parsers.expat import ExpatError

import numpy as np
import pandas as pd
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiMetaData

from bids_app.errors import InvalidDatasetError
from bids_app.group.fsaverage import HEMISPHERES, VERTICES
from bids_app.io.atomic import atomic
from bids_app.io.results import read_results
from bids_app.schema.outputs import output_path

MEASURES = ("thickness", "area")
STATISTICS = {  # by column
    **{"estimate": "effect", "cohens_d": "d", "r": "r", "partial_eta2": "eta2", "t": "t", "F": "F", "tfce": "tfce"},
    **{"p": "p", "p_fdr": "pfdr", "p_fwe": "pfwe", "n_visits": "n"},
}


def find_maps(output_dir: Path, prefix: Path) -> dict[str, list[Path]]:
    """By measure, both hemispheres' files, where a scan has them and they are current."""
    results, found = read_results(output_dir, prefix), {}
    for measure in MEASURES:
        endings = [f"hemi-{side}_space-fsaverage5_{measure}.shape.gii" for side in HEMISPHERES]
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
            halves.append(GiftiImage.from_bytes(path.read_bytes()).darrays[0].data.reshape(VERTICES))
        except (ExpatError, zlib.error, ValueError, LookupError, AttributeError):
            raise InvalidDatasetError(
                f"{path}: not a GIFTI map of {VERTICES:,} values. Delete it, and run the participant level again"
            ) from None
    return np.concatenate(halves)


def write_maps(table: pd.DataFrame, folder: Path, stem: str, measure: str) -> list[Path]:
    """A file for each hemisphere and statistic."""
    paths = []
    for column in table.columns.intersection(list(STATISTICS)).drop(["F"] if "t" in table else []):
        halves = table[column].to_numpy(np.float32).reshape(2, VERTICES)
        for (letter, side), values in zip(HEMISPHERES.items(), halves, strict=True):
            meta = GiftiMetaData(AnatomicalStructurePrimary=f"Cortex{side.title()}")
            image = GiftiImage(meta=meta, darrays=[GiftiDataArray(values, "shape", meta=GiftiMetaData(Name=column))])
            paths.append(
                folder / f"{stem}_hemi-{letter}_space-fsaverage5_stat-{STATISTICS[column]}_{measure}.shape.gii"
            )
            with atomic(paths[-1]) as partial:
                partial.write_bytes(image.to_bytes())
    return paths
