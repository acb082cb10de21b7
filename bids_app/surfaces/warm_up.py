"""Loading the compiled loops and the templates ahead of the scans, by building the surfaces of a small ball."""

from functools import cache

import numpy as np

from bids_app.io.working_maps import WorkingMaps
from bids_app.schema.legends import HEMIS
from bids_app.surfaces.filling import Filled
from bids_app.surfaces.hemisphere import build_hemisphere
from bids_app.surfaces.untangling import near_faces


@cache
def warm_up() -> None:
    offsets = np.indices((27,) * 3, np.float32) - 13.2
    inner, outer = ((radius - np.linalg.norm(offsets, axis=0)).clip(0, 1) for radius in (7, 9))
    octants = (5 + np.tensordot([1, 2, 4], offsets > 0, 1)).astype(np.uint8)
    for hemi in HEMIS:
        maps = WorkingMaps(np.eye(4), octants, inner, outer - inner, 2 * outer, outer)
        build_hemisphere(Filled(np.zeros(3, int), inner, outer, octants), maps, hemi)
    near_faces(np.eye(3), np.arange(3, dtype=np.int32)[None], np.zeros(1, np.int32))  # no faces of a ball cross
