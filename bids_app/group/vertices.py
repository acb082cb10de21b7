"""`--vertexwise`: an analysis's model on the scans' smoothed maps."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from bids_app.errors import NothingMatchedError
from bids_app.group.design import Design
from bids_app.group.fsaverage import load_mesh, load_parcels
from bids_app.group.maps import MEASURES, find_maps, read_map
from bids_app.group.study import Study
from bids_app.group.wording import exchangeable
from bids_app.schema import labels
from bids_app.schema.legends import HEMIS
from bids_app.stats.contrasts import ALPHA
from bids_app.stats.mesh import smooth
from bids_app.stats.model import Effect, Model
from bids_app.stats.permutation import draw_shuffles
from bids_app.stats.vertexwise import vertex_effects
from bids_app.surfaces.fsaverage import VERTICES

VISITS_AT_ONCE = 64
MAX_WALL_SHARE = 0.1  # of the scans, in which a tested vertex may be on the medial wall
CLUSTER_COLUMNS = [
    *("contrast", "measure", "hemisphere", "peak_region", "regions", "n_vertices", "area_mm2", "p_fwe"),
    *("peak_vertex", "peak_x", "peak_y", "peak_z", "peak_t", "peak_F", "peak_estimate", "peak_cohens_d"),
]


def analyse_vertices(
    study: Study, design: Design, model: Model, output_dir: Path
) -> tuple[dict[Effect, dict[str, pd.DataFrame]], pd.DataFrame, list[str]]:
    """Each effect's maps by measure, the table of clusters, and warnings."""
    used = design.excluded.index[design.excluded.isna() & ~study.flair_only]
    found = {name: find_maps(output_dir, study.prefixes[name]) for name in used}
    if not any(found.values()):
        raise NothingMatchedError(
            f"{output_dir}: --vertexwise finds no scan with maps on fsaverage5. Run the participant level with surfaces"
        )
    mesh, maps, warnings = load_mesh("white_matter"), defaultdict[Effect, dict](dict), []
    kernel = mesh.kernel(design.settings.fwhm)
    sites = pd.Series(0, model.visits.index) if design.site is None else model.variables[design.site.name]
    blocks = sites if exchangeable(design, model) else None
    shuffles = draw_shuffles(model.visits["person"], blocks, design.settings.permutations)
    for measure in MEASURES:
        if lacking := [name for name, own in found.items() if measure not in own]:
            warnings.append(
                f"These scans have no vertex map of {measure}, and are not in its model: {', '.join(lacking)}."
            )
        if paths := {name: own[measure] for name, own in found.items() if measure in own}:
            values, parcels = _smoothed(study, paths, model.visits.index, kernel)
            tables = vertex_effects(values, model, mesh, parcels, shuffles, head_size=measure == "area")
            for effect, table in zip(model.effects, tables, strict=True):
                if table.empty:
                    warnings.append(f"{effect}: no vertex of {measure} can be tested.")
                else:
                    maps[effect][measure] = table
            del values
    clusters = [
        {"contrast": str(effect), "measure": measure} | row
        for effect, own in maps.items()
        for measure, table in own.items()
        for row in _clusters(table)
    ]
    return maps, pd.DataFrame(clusters, columns=CLUSTER_COLUMNS), warnings


def _smoothed(
    study: Study, paths: dict[str, list[Path]], visits: pd.Index, kernel: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """(visits, vertices), and the parcel of each vertex that may be tested. What is withheld stays NaN."""
    parcels, names = load_parcels(), study.visits[list(paths)]
    values, walls = np.full((len(visits), len(parcels)), np.nan, np.float32), np.zeros(len(parcels))
    ids = {name: number for number, name in labels.PARCEL_NAMES.items()}
    for _, some in names.groupby(names.factorize()[0] // VISITS_AT_ONCE):
        raw = np.array([read_map(paths[name]) for name in some.index], np.float32)
        for row, name in zip(raw, some.index, strict=True):
            if name in study.lesioned and "lesioned" not in study.include:
                row[np.isin(parcels, [ids[region] for region in study.lesioned[name] if region in ids])] = np.nan
        walls += (raw == 0).sum(axis=0)
        smoothed = smooth(np.where((raw == 0) | (parcels == 0), np.nan, raw), kernel)
        walls[((raw == 0) & np.isnan(smoothed)).any(axis=0)] = np.inf  # or that scan would lose the whole parcel
        means = study.by_visit(pd.DataFrame(np.where(np.isnan(raw), np.nan, smoothed), some.index))
        values[visits.get_indexer(means.index)] = means
    return values, np.where(walls > MAX_WALL_SHARE * len(paths), 0, parcels)


def _clusters(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Connected vertices of one sign that pass the family-wise threshold, the largest first."""
    mesh, height, rows = load_mesh("white_matter"), table.get("t", table["F"]), []
    table = table.assign(area=mesh.areas, region=pd.Series(load_parcels()).map(labels.PARCEL_NAMES))
    for _, side in table[table["p_fwe"] < ALPHA].groupby(table["tfce"] > 0):
        for _, own in side.groupby(csgraph.connected_components(mesh.edges[side.index][:, side.index])[1]):
            peak, area = height[own.index].abs().idxmax(), own["area"].sum()
            shares = (own.groupby("region")["area"].sum() / area).sort_values(ascending=False)
            at_peak = {**table.loc[peak], **dict(zip("xyz", mesh.points[peak].round(1), strict=True))}
            rows.append(
                {f"peak_{name}": value for name, value in (at_peak | {"vertex": peak % VERTICES}).items()}
                | {"hemisphere": list(HEMIS)[peak // VERTICES], "n_vertices": len(own), "area_mm2": area}
                | {"regions": ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share > 0.005)}
                | {"p_fwe": own["p_fwe"].min()}
            )
    return sorted(rows, key=lambda row: -row["area_mm2"])
