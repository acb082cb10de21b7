"""The brain mask of every T1w scan in `heads/`, as one picture to look at, with each scan's outcome.

Usage: python benchmarks/masks.py OUT
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from harness import DATA, bids_app, record


def main(output: Path) -> None:
    bids_app(DATA / "heads", output, "participant")
    strips = [plt.imread(path) for path in sorted(output.glob("sub-*/figures/*_desc-mask_T1w.webp"))]
    width = max(strip.shape[1] for strip in strips)
    plt.imsave(
        output / "masks.png", np.vstack([np.pad(own, [(0, 0), (0, width - own.shape[1]), (0, 0)]) for own in strips])
    )
    statuses = [json.loads(path.read_bytes()) for path in sorted(output.glob("sub-*/**/*_desc-T1w_status.json"))]
    overlaps = {Path(status["source"]).name: round(status["quality"]["template_overlap"], 3) for status in statuses}
    record("masks", {"template_overlap": overlaps})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
