"""Cuts through a phantom brain: white matter inside a shell of one parcel, inside a head."""

import numpy as np
import pytest

from bids_app.anatomy.coverage import cut_surface
from bids_app.volume import Volume

X, Y, Z = np.indices((110, 110, 110)) - 54.5
RADIUS = np.sqrt(X**2 + Y**2 + Z**2)
IDS = np.select([RADIUS < 40, RADIUS < 43], [2, 1028]).astype(np.int16)
CUTS = {"none": RADIUS >= 0, "level": Z < 25, "tilted": (Z + 0.5 * Y) / np.hypot(1, 0.5) < 25}


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize("cut", CUTS)
def test_a_cut_is_found_at_any_angle_and_a_stripped_edge_is_none(cut, stripped):
    scan = Volume((((43 if stripped else 52) > RADIUS) & CUTS[cut]).astype(np.float32), np.eye(4))
    area = len(cut_surface(scan, scan.like(IDS * CUTS[cut]), stripped=stripped))
    assert area == (0 if cut == "none" else pytest.approx(np.pi * (43**2 - 25**2), rel=0.3 + 0.3 * stripped))
