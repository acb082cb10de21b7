"""How the measurements change when a head is turned or scaled within its image.

Usage: python benchmarks/poses.py OUT [SUBJECT...]
"""

import sys
from functools import partial
from pathlib import Path

from cases import ORIGINAL, Cases, measure, percent_change
from harness import record
from perturbations import Subject

SUBJECTS = ["sub-avanto10", "sub-aomic01"]  # of the test split: an old head, and one from a new site
POSES = {
    "chinup35": {"pitch": 35},
    "chindown35": {"pitch": -35},
    "roll30": {"roll": 30},
    "yaw30": {"yaw": 30},
    "size080": {"size": 0.8},
    "size115": {"size": 1.15},
}
CASES: Cases = ORIGINAL | {name: partial(Subject.posed, **pose) for name, pose in POSES.items()}
STRUCTURES = [f"{side}-{name}" for name in ("Hippocampus", "Amygdala", "Thalamus") for side in ("Left", "Right")]


def main(output: Path, subjects: list[str]) -> None:
    values, records = measure(output, subjects, CASES, "--no-surfaces")
    percent = percent_change(values)
    table = percent["volume"][["ICV", "Cortex", *STRUCTURES]].assign(thickness=percent["thickness", "Cortex"]).round(2)
    rows = {f"{name} {case}": (name, case) for case in POSES for name in subjects}
    record(
        "poses", {row: table.loc[key].to_dict() | {"flags": records[key]["flag_codes"]} for row, key in rows.items()}
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or SUBJECTS)
