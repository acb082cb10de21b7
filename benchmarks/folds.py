"""Thickness against FreeSurfer's across people, each measured by an anatomy network that never saw them.

The training split is dealt into two folds, and a network is trained from scratch without each.
The test split is measured by the shipped models. There are no surfaces, since the atlas learnt from all these people.

Usage: python benchmarks/folds.py OUT [STEPS]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from atrophy import SET_ASIDE
from harness import DATA, FREESURFER, bids_app, record, values_of

from bids_app.stats.agreement import agreement

FOLDS = 2
PEOPLE = pd.read_csv(DATA / "t1w" / "participants.tsv", sep="\t", index_col="participant_id")


def compared(output: Path, subjects: list[str], *options: object) -> dict[str, pd.DataFrame]:
    bids_app(
        DATA / "t1w",
        output,
        "participant",
        "--participant-label",
        *subjects,
        "--fs-subjects-dir",
        FREESURFER,
        "--no-surfaces",
        *options,
    )
    return {subject: values_of(output, subject, "desc-freesurfer_agreement") for subject in subjects}


def run_fold(output: Path, fold: int, steps: int, label_maps: Path) -> dict[str, pd.DataFrame]:
    """The held-out scans serve as validation, which only draws the curves: the last step's weights are kept."""
    training = PEOPLE.query("split == 'train'")
    held_out = list(training.query("thickness_stats == 'yes'").index[fold::FOLDS])
    options = "--participant-label", *training.index.drop(held_out), "--validation-label", held_out[0], "--nprocs", 1
    model, own = output / f"model{fold}", ("--steps", steps, "--label-maps", label_maps)
    bids_app(DATA / "t1w", model, "train", "--task", "anatomy", "--labels", FREESURFER, *options, *own)
    return compared(output / f"fold{fold}", held_out, "--model", model, "--nprocs", 1)


def main(output: Path, steps: int) -> None:
    (label_maps := output / "labelmaps").mkdir(parents=True, exist_ok=True)
    for path in DATA.glob("labelmaps/*.nii.gz"):
        if int(path.name[4:6]) not in SET_ASIDE and not (label_maps / path.name).exists():
            (label_maps / path.name).symlink_to(path)
    with ThreadPoolExecutor() as pool:
        folds = list(pool.map(lambda fold: run_fold(output, fold, steps, label_maps), range(FOLDS)))
    tested = compared(output / "test", list(PEOPLE.query("split == 'test' and thickness_stats == 'yes'").index))
    table = pd.concat({subject: rows for fold in (*folds, tested) for subject, rows in fold.items()})
    ours, theirs = (table[column].unstack(["measure", "region"]) for column in ("value", "freesurfer"))
    scores = agreement(ours, theirs)[["n", "r", "icc", "bias", "mean_abs_error"]].round(3)
    means = pd.DataFrame({"ours": ours["thickness", "Cortex"], "freesurfer": theirs["thickness", "Cortex"]})
    results = {
        "steps": steps,
        "folds": [list(fold) for fold in folds],
        "mean_thickness": means.round(3).T.to_dict(),
        "parcel_thickness_r": scores.loc["thickness", "r"].filter(like="ctx-").describe().round(3).to_dict(),
        **{measure: scores.loc[measure].dropna().T.to_dict() for measure in ("thickness", "volume")},
    }
    record("folds", results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3400)
