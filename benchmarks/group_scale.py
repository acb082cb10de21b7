"""Time and memory of the group level on simulated studies of 12 sites.

Usage: python benchmarks/group_scale.py
"""

import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from harness import HERE, bids_app, record

sys.path.append(str(HERE.parent / "tests"))
from studies import simulate_maps, simulate_study

PAIR = "--contrast", "group", "AD", "CN", "--covariates", "age", "sex"
CHANGE = "--formula", "group * years + age + I(age**2) + sex", "--contrast", "group:years", "AD", "CN"
CASES = {
    "2,000 scans": (2000, 1, PAIR),
    "2,000 scans of 500 people": (500, 4, CHANGE),
    "2,000 scans, vertex-wise": (2000, 1, (*PAIR, "--vertexwise")),
    "2,000 scans of 500 people, vertex-wise": (500, 4, (*CHANGE, "--vertexwise")),
    "20,000 scans": (20000, 1, PAIR),
}


def measure(people: int, visits: int, options: tuple[str, ...]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        folders = simulate_study(Path(folder), people, sites=12, visits=visits)
        if "--vertexwise" in options:
            simulate_maps(*folders)
        return asdict(bids_app(*folders, "group", "--nprocs", 1, *options))


if __name__ == "__main__":
    results = {name: measure(*case) for name, case in CASES.items()}
    for result in results.values():
        result["ratio_to_first"] = round(result["cpu_seconds"] / results["2,000 scans"]["cpu_seconds"], 2)
    record("group_scale", results)
