"""`--compile`: filling the cache of compiled loops, as when an image is built."""

import logging

from bids_app.image.jit import cache_folder
from bids_app.runner.stages import STAGES


def compile_loops() -> int:
    for stage in STAGES:
        stage.preload()
    logging.getLogger(__name__).info("The compiled loops are in %s", cache_folder())
    return 0
