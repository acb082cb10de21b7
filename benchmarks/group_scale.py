"""Time and memory of the group level on simulated studies of 12 sites.

Usage: python benchmarks/group_scale.py
"""

import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from harness import HERE, bids_app, record

sys.path.append(str(HERE.parent / "tests"))
from studies import simulate_study

CASES = {"2,000 scans": (2000, 1), "2,000 scans of 500 people": (500, 4), "20,000 scans": (20000, 1)}


def measure(people: int, visits: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        folders = simulate_study(Path(folder), people, sites=12, visits=visits)
        return asdict(bids_app(*folders, "group", "--contrast", "group", "AD", "CN", "--covariates", "age", "sex"))


if __name__ == "__main__":
    results = {name: measure(*case) for name, case in CASES.items()}
    for result in results.values():
        result["ratio_to_first"] = round(result["seconds"] / results["2,000 scans"]["seconds"], 2)
    record("group_scale", results)
