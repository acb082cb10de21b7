"""What a scan costs, as measured in docs/speed.md, with a margin."""

import math
from collections.abc import Iterable

from bids_app.errors import UnusableScanError
from bids_app.io.scan import Scan
from bids_app.runner.stage import Stage

BASE_GB, GB_PER_MEGAVOXEL = 2.0, 0.03
CORE_SECONDS_PER_MEGAVOXEL = 0.3


def memory_gb(scan: Scan) -> float:
    return BASE_GB + GB_PER_MEGAVOXEL * _megavoxels(scan)


def core_seconds(scan: Scan, stages: Iterable[Stage]) -> float:
    return sum(stage.core_seconds for stage in stages) + CORE_SECONDS_PER_MEGAVOXEL * _megavoxels(scan)


def _megavoxels(scan: Scan) -> float:
    try:
        return math.prod(scan.checked_grid().shape) / 1e6
    except UnusableScanError:
        return 0
