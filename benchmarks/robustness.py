"""How the measurements and the quality score change on simulated scanners, rescans, atrophy and artefacts.

Usage: python benchmarks/robustness.py OUT [SUBJECT...]     (default: the test split)
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from harness import DATA, FREESURFER, bids_app, held_out_subjects, record
from perturbations import Image, Subject

from bids_app.stats.overlap import dice

Cases = dict[str, Callable[[Subject], Image]]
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
ARTEFACTS: Cases = {
    "motion1": lambda subject: subject.with_motion(1),
    "motion2": lambda subject: subject.with_motion(2),
    "ghost": lambda subject: subject.with_ghost(0.5),
    "dropout": Subject.with_dropout,
}
CASES: Cases = {"original": lambda subject: subject.image(subject.data), "rescan": Subject.rescanned}
CASES |= SCANNERS | ATROPHY | ARTEFACTS


def load(name: str) -> Subject:
    return Subject(DATA / "t1w" / name / "anat" / f"{name}_T1w.nii.gz", FREESURFER / name / "mri" / "aparc+aseg.mgz")


def simulate(bids: Path, name: str) -> None:
    (bids / name / "anat").mkdir(parents=True, exist_ok=True)
    (bids / "dataset_description.json").write_text(json.dumps({"Name": "Simulated", "BIDSVersion": "1.10.0"}))
    subject = load(name)
    for case, change in CASES.items():
        if not (path := bids / name / "anat" / f"{name}_acq-{case}_T1w.nii").exists():
            change(subject).to_filename(path)


def measurements(output: Path, name: str) -> pd.DataFrame:
    """A row a case. A refused scan has a quality score of 0."""
    subject, rows = load(name), {}
    for case in CASES:
        prefix = output / name / "anat" / f"{name}_acq-{case}"
        status = json.loads(Path(f"{prefix}_desc-T1w_status.json").read_bytes())
        rows[case] = {"score": status["quality"].get("score", 0), "flagged": float(status["state"] != "done")}
        if status["error"]:
            continue
        value = pd.read_csv(f"{prefix}_morph.tsv", sep="\t", index_col=["measure", "region"])["value"]
        rows[case] |= {
            "thickness": value["thickness", "Cortex"],
            "cortex": value["volume", "Cortex"],
            "hippocampi": value["volume"].filter(like="Hippocampus").sum(),
            "ventricles": value["volume"].filter(like="Lateral-Ventricle").sum(),
            "icv": value["volume", "ICV"],
            "lesion_ml": value["volume", "WM-hypointensities"] / 1000,
        }
        if case in ("original", *ARTEFACTS):
            ids = np.asarray(nib.load(f"{prefix}_desc-aparcaseg_dseg.nii.gz").dataobj)
            rows[case]["dice"] = dice(ids >= 1000, subject.cortex)
    rows["ventricles"]["true_ventricle_percent"] = 100 * (subject.ventricle_growth(VENTRICLE_MM) - 1)
    return pd.DataFrame(rows).T


def summarise(table: pd.DataFrame) -> dict[str, object]:
    """`table` has a row for each subject and case. Changes are from the subject's original scan."""
    wide = table.unstack()
    percent = {
        name: 100 * (wide[name].div(wide[name, "original"], axis=0) - 1)
        for name in ("thickness", "cortex", "hippocampi", "ventricles", "icv")
    }
    lost = -wide["thickness"][list(THINNING_MM)].sub(wide["thickness", "original"], axis=0)
    true = pd.Series(THINNING_MM)
    score = wide["score"]
    usable = score.drop(columns=list(ARTEFACTS)).to_numpy().ravel()
    by_case = pd.DataFrame(
        {f"{name}_percent": change.mean() for name, change in percent.items()}
        | {"worst_thickness_percent": percent["thickness"].abs().max()}
        | {name: wide[name].mean() for name in ("lesion_ml", "true_ventricle_percent", "dice", "score", "flagged")}
        | {"lowest_score": score.min(), "highest_score": score.max()}
    )
    return {
        "subjects": list(wide.index),
        "scanners_mean_abs_percent": percent["thickness"][list(SCANNERS)].abs().mean().mean().round(2),
        "scanners_worst_percent": percent["thickness"][list(SCANNERS)].abs().max().max().round(2),
        "rescan_mean_abs_percent": percent["thickness"]["rescan"].abs().mean().round(2),
        "thinning_slopes": (lost @ true / (true @ true)).round(3).to_dict(),
        "artefact_ranked_below_usable": np.mean(score[list(ARTEFACTS)].to_numpy().reshape(-1, 1) < usable).round(3),
        "cases": {case: by_case.loc[case].dropna().round(3).to_dict() for case in CASES},
    }


def main(output: Path, subjects: list[str]) -> None:
    for name in subjects:
        simulate(output / "bids", name)
    bids_app(output / "bids", output / "derivatives", "participant", "--participant-label", *subjects, may_refuse=True)
    record("robustness", summarise(pd.concat({name: measurements(output / "derivatives", name) for name in subjects})))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or held_out_subjects())
