"""Scans that cannot be measured in full: what is said, what is withheld, and how wrong the rest is.

Usage: python benchmarks/faults.py OUT [SUBJECT...]
"""

import sys
from pathlib import Path

from cases import ORIGINAL, Cases, measure, percent_change
from harness import record
from perturbations import Subject
from poses import SUBJECTS

FAULTS: Cases = {
    "reversed": Subject.back_to_front,
    "capped": lambda subject: subject.capped(1),
    "nanblock": lambda subject: subject.with_nan_block(30),
    "cavity": lambda subject: subject.with_cavity(50),
    "dropout": Subject.with_dropout,
    "gadolinium": Subject.enhanced,
    "motion": lambda subject: subject.with_motion(1),
    "ghost": lambda subject: subject.with_ghost(0.5),
}
LEAST_MM3 = 1000  # smaller regions vary by more than a few per cent between any two scans


def main(output: Path, subjects: list[str]) -> None:
    values, records = measure(output, subjects, ORIGINAL | FAULTS, "--no-surfaces")
    errors, results = percent_change(values).abs(), {}
    for case in FAULTS:
        for name in subjects:
            if error := records[name, case]["error"]:
                results[f"{name} {case}"] = {"refused": error}
                continue
            volumes = errors.loc[(name, case), "volume"]
            kept = volumes[values.loc[(name, "original"), "volume"] > LEAST_MM3].dropna()
            results[f"{name} {case}"] = {
                "flags": records[name, case]["flag_codes"],
                "withheld_regions": int(volumes.isna().sum()),
                "kept_volume_percent": {"median": round(kept.median(), 1)} | kept.nlargest(3).round(1).to_dict(),
                "kept_thickness_percent": errors.loc[(name, case), "thickness"].dropna().nlargest(3).round(1).to_dict(),
            }
    record("faults", results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or SUBJECTS)
