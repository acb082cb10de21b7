"""What a scan costs, as measured in docs/speed.md, with a margin."""

import math

from bids_app.errors import UnusableScanError
from bids_app.io.scan import Scan

BASE_GB, GB_PER_MEGAVOXEL = 2.0, 0.03
CORE_SECONDS, CORE_SECONDS_PER_MEGAVOXEL = {"T1w": 20, "FLAIR": 8}, 0.3


def memory_gb(scan: Scan) -> float:
    return BASE_GB + GB_PER_MEGAVOXEL * _megavoxels(scan)


def core_seconds(scan: Scan) -> float:
    return CORE_SECONDS[scan.suffix] + CORE_SECONDS_PER_MEGAVOXEL * _megavoxels(scan)


def _megavoxels(scan: Scan) -> float:
    try:
        return math.prod(scan.checked_grid().shape) / 1e6
    except UnusableScanError:
        return 0
