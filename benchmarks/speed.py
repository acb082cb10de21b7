"""Time and memory of the participant level, beside a baseline run on the same scans.

Usage: python benchmarks/speed.py [BASELINE_COMMAND...]
"""

import sys
import tempfile
from pathlib import Path

from harness import DATA, bids_app, record, status_of, timed

CASES = {
    "one 1 mm head": ("t1w", ["sub-aomic01"]),
    "four 1 mm heads": ("t1w", ["sub-aomic01", "sub-aomic02", "sub-avanto10", "sub-colin"]),
    "one 0.67 mm head": ("heads", ["sub-forrest"]),
}


def measure(dataset: str, subjects: list[str], baseline: list[str]) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = DATA / dataset, folder, "participant", "--participant-label", *subjects
        seconds = bids_app(*arguments).seconds
        statuses = [status_of(Path(folder), subject) for subject in subjects]
        result = {
            "seconds": seconds,
            "peak_memory_gb": max(status["peak_memory_gb"] for status in statuses),
            "rerun_seconds": bids_app(*arguments).seconds,
            "steps_of_first_scan": statuses[0]["seconds"],
        }
    if baseline and dataset == "t1w":
        theirs = timed(
            *baseline, *(DATA / dataset / subject / "anat" / f"{subject}_T1w.nii.gz" for subject in subjects)
        )
        result |= {"baseline_seconds": theirs.seconds, "baseline_memory_gb": theirs.memory_gb}
        result["ratio_to_baseline"] = round(seconds / theirs.seconds, 2)
    return result


if __name__ == "__main__":
    record("speed", {name: measure(*case, sys.argv[1:]) for name, case in CASES.items()})
