"""How the measurements and the quality score change on simulated scanners, rescans and atrophy.

Usage: python benchmarks/robustness.py OUT [SUBJECT...]     (default: the test split)
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cases import ORIGINAL, Cases, load, measure, percent_change
from harness import held_out_subjects, record
from perturbations import Subject

THINNING_MM = {"thin005": 0.05, "thin020": 0.2, "thin050": 0.5}
HIPPOCAMPUS_LOST, LESION_ML, VENTRICLE_MM = 0.25, 25, 4

SCANNERS: Cases = {
    "ratio050": lambda subject: subject.with_levels(grey=0.5),
    "ratio082": lambda subject: subject.with_levels(grey=0.82),
    "darkcsf": lambda subject: subject.with_levels(csf=0.05),
    "brightcsf": lambda subject: subject.with_levels(csf=0.38),
    "noise": lambda subject: subject.noisy(0.04),
    "blur": lambda subject: subject.blurred(0.5),
    "bias": lambda subject: subject.biased(0.4),
    "voxel08": lambda subject: subject.with_voxels(0.8),
    "voxel12": lambda subject: subject.with_voxels(1.2),
    "gamma": lambda subject: subject.with_gamma(1.3),
}
ATROPHY: Cases = {name: lambda subject, mm=mm: subject.thinned(mm) for name, mm in THINNING_MM.items()} | {
    "ventricles": lambda subject: subject.with_larger_ventricles(VENTRICLE_MM),
    "hippocampi": lambda subject: subject.with_smaller_hippocampi(HIPPOCAMPUS_LOST),
    "lesions": lambda subject: subject.with_lesions(LESION_ML),
}
CASES: Cases = ORIGINAL | {"rescan": Subject.rescanned} | SCANNERS | ATROPHY


def thinning_slopes(values: pd.DataFrame) -> dict[str, float]:
    thickness, true = values["thickness", "Cortex"].unstack(), pd.Series(THINNING_MM)
    return (-thickness[true.index].sub(thickness["original"], axis=0) @ true / (true @ true)).round(3).to_dict()


def with_surfaces(output: Path, subjects: list[str]) -> dict[str, object]:
    """The rescans and the thinned scans, in a copy of the results."""
    if not (copy := output / "surfaces").exists():
        shutil.copytree(output / "derivatives", copy / "derivatives", copy_function=os.link)
        (copy / "bids").symlink_to(output.absolute() / "bids")
    values, _ = measure(copy, subjects, {name: CASES[name] for name in ("original", "rescan", *THINNING_MM)})
    rescan = percent_change(values).xs("rescan", level=1).abs().T
    return {
        "thinning_slopes": thinning_slopes(values),
        "rescan_percent": rescan.xs("Cortex", level="region").round(2).T.to_dict(),
        "rescan_median_parcel_percent": rescan.filter(like="ctx-", axis=0)
        .groupby(level=0)
        .median()
        .round(2)
        .T.to_dict(),
    }


def main(output: Path, subjects: list[str]) -> None:
    values, records = measure(output, subjects, CASES, "--no-surfaces")
    volume = values["volume"]
    table = pd.DataFrame(
        {
            "thickness": values["thickness", "Cortex"],
            "cortex": volume["Cortex"],
            "hippocampi": volume.filter(like="Hippocampus").sum(axis=1),
            "ventricles": volume.filter(like="Lateral-Ventricle").sum(axis=1),
            "icv": volume["ICV"],
        }
    )
    percent = percent_change(table)
    change = percent["thickness"].unstack().abs()
    score = pd.Series({key: own["quality"]["score"] for key, own in records.items()}).unstack()
    by_case = (percent.groupby(level=1).mean().add_suffix("_percent")).assign(
        worst_thickness_percent=change.max(),
        lesion_ml=volume["WM-hypointensities"].unstack().mean() / 1000,
        lowest_score=score.min(),
        highest_score=score.max(),
    )
    growth = np.mean([load(name).ventricle_growth(VENTRICLE_MM) for name in subjects])
    results = {
        "subjects": subjects,
        "scanners_mean_abs_percent": change[list(SCANNERS)].mean().mean().round(2),
        "scanners_worst_percent": change[list(SCANNERS)].max().max().round(2),
        "rescan_mean_abs_percent": change["rescan"].mean().round(2),
        "thinning_slopes": thinning_slopes(values),
        "with_surfaces": with_surfaces(output, subjects),
        "true_ventricle_percent": round(100 * (growth - 1), 1),
        "flags": {" ".join(key): codes for key, own in records.items() if (codes := own["flag_codes"])},
        "cases": {case: by_case.loc[case].dropna().round(3).to_dict() for case in CASES},
    }
    record("robustness", results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or held_out_subjects())
