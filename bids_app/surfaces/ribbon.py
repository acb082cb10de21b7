"""From the vertices of both white surfaces to the voxels of the cortex, and to tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from nibabel import affines
from scipy.spatial import KDTree

from bids_app.anatomy import morphometry
from bids_app.anatomy.thickness import nearest_points
from bids_app.io.working_maps import WorkingMaps
from bids_app.schema import labels
from bids_app.surfaces.mesh import Mesh
from bids_app.volume import Volume


class Ribbon:
    """Each voxel that may be cortex belongs to its nearest cortical vertex. Vertex arrays hold left, then right."""

    def __init__(self, maps: WorkingMaps, whites: Sequence[tuple[Mesh, np.ndarray]], cortex: np.ndarray) -> None:
        """`whites` are in the scan's RAS mm, and `cortex` marks the vertices off the medial wall."""
        self.maps, to_voxels = maps, np.linalg.inv(maps.affine)
        self.areas = np.concatenate([mesh.vertex_areas(points) for mesh, points in whites])
        self.labelled = maps.ids >= labels.LEFT_PARCEL_IDS[0]
        self.possible = (maps.cortex > 0) | self.labelled
        whites = [(mesh, affines.apply_affine(to_voxels, points)) for mesh, points in whites]
        points = np.concatenate([points for _, points in whites])[cortex]
        normals = np.concatenate([mesh.normals(points) for mesh, points in whites])[cortex]
        nearest = nearest_points(points, normals, maps.ids.shape)[self.possible]
        missed = np.argwhere(self.possible)[nearest < 0]
        nearest[nearest < 0] = KDTree(points, 32, compact_nodes=False, balanced_tree=False).query(missed)[1]
        self.vertices = np.flatnonzero(cortex)[nearest]

    def labels(self, ids: np.ndarray) -> Volume:
        """The label image, with the vertices' ids in the cortex."""
        data = self.maps.ids.copy()
        data[self.labelled] = ids[self.vertices[self.labelled[self.possible]]]
        return Volume(data, self.maps.affine)

    def rows(self, ids: np.ndarray, thickness: np.ndarray, regions: Mapping[str, list[int]]) -> pd.DataFrame:
        """The regions' volume, thickness and area, from each vertex's id. One without thickness has no values."""
        size = max(map(max, regions.values())) + 1
        count, area, total = (np.bincount(ids, weights, size) for weights in (None, self.areas, thickness))
        volume = np.bincount(ids[self.vertices], self.maps.cortex[self.possible], size) * self.maps.grid.voxel_volume
        rows = []
        for name, own in regions.items():
            mean = total[own].sum() / (count[own].sum() or np.nan)
            values = {"volume": volume[own].sum(), "thickness": mean, "area": area[own].sum()}
            rows += [(name, measure, np.nan if np.isnan(mean) else value) for measure, value in values.items()]
        return pd.DataFrame(rows, columns=morphometry.COLUMNS)
