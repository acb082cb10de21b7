"""Time and memory of the installed command, beside a baseline run on the same scans.

Usage: python benchmarks/speed.py [BASELINE_COMMAND...]
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import DATA, bids_app, held_out_subjects, record, status_of, timed

GLIOMA = "--lesions", "glioma"
CASES = {
    "one 1 mm head": ("t1w", ["sub-aomic01"]),
    "four 1 mm heads": ("t1w", ["sub-aomic01", "sub-aomic02", "sub-avanto10", "sub-colin"]),
    "one 0.67 mm head": ("heads", ["sub-forrest"]),
    "one FLAIR": ("glioma", ["sub-brats01202"], *GLIOMA),
    "twelve FLAIRs": ("glioma", held_out_subjects("glioma"), *GLIOMA),
}


def measure(scratch: Path, dataset: str, subjects: list[str], *options: str) -> dict[str, object]:
    """From a cold start: nothing is compiled yet."""
    output, os.environ["NUMBA_CACHE_DIR"] = Path(tempfile.mkdtemp(dir=scratch)), tempfile.mkdtemp(dir=scratch)
    arguments = DATA / dataset, output, "participant", *options, "--participant-label", *subjects
    seconds = bids_app(*arguments).seconds
    statuses = [status_of(output, subject) for subject in subjects]
    return {
        "seconds": seconds,
        "peak_memory_gb": max(status["peak_memory_gb"] for status in statuses),
        "rerun_seconds": bids_app(*arguments).seconds,
        "steps_of_first_scan": {
            step: [took, statuses[0]["step_memory_gb"][step]] for step, took in statuses[0]["seconds"].items()
        },
    }


def in_a_large_dataset(scratch: Path) -> dict[str, float]:
    """The size of a dataset matters only before the measuring starts, which is where a dry run ends."""
    bids, scan = scratch / "large", DATA / "t1w/sub-aomic01/anat/sub-aomic01_T1w.nii.gz"
    bids.mkdir()
    shutil.copy(DATA / "t1w/dataset_description.json", bids)
    seconds = {}
    for size in (1, 2000):
        for number in range(size):
            if not (link := bids / f"sub-{number}/anat/sub-{number}_T1w.nii.gz").exists():
                link.parent.mkdir(parents=True)
                link.symlink_to(scan)
        arguments = bids, scratch / "none", "participant", "--dry-run"
        seconds[f"one of {size}"] = bids_app(*arguments, "--participant-label", 0).seconds
    return seconds


def main(scratch: Path, baseline: list[str]) -> None:
    results = {name: measure(scratch, *case) for name, case in CASES.items()}
    for name, (dataset, subjects, *_) in CASES.items():
        if baseline and dataset == "t1w":
            theirs = timed(*baseline, *(DATA / dataset / own / "anat" / f"{own}_T1w.nii.gz" for own in subjects))
            results[name] |= {"baseline_seconds": theirs.seconds, "baseline_memory_gb": theirs.memory_gb}
            results[name]["ratio_to_baseline"] = round(results[name]["seconds"] / theirs.seconds, 2)
    record("speed", results | {"dry run": in_a_large_dataset(scratch), "help": bids_app("--help").seconds})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1:])
