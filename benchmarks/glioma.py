"""Glioma masks against the BraTS raters' on the test split, and what is called tumour in heads with multiple sclerosis.

Usage: python benchmarks/glioma.py OUT [BUNDLE...]     (other bundles are scored on the unchanged scans)
"""

import json
import sys
from pathlib import Path

import clinical
import nibabel as nib
import numpy as np
import pandas as pd
from harness import DATA, HERE, bids_app, held_out_subjects, record
from nibabel.processing import resample_from_to
from scipy import ndimage

sys.path.append(str(HERE.parent / "tests"))
from helpers import make_dataset

GLIOMA = DATA / "glioma"
CASES = {
    "original": lambda image: image,
    "thick": clinical.with_thick_slices,
    "skull": clinical.with_skull,
    "thickskull": lambda image: clinical.with_thick_slices(clinical.with_skull(image)),
    "zscored": clinical.z_scored,
}


def scores(bids: Path, output: Path, subjects: list[str], *options: object) -> dict[str, object]:
    """`dice_at_1_mm` and `stray_ml`, the parts that miss the tumour, are on the raters' own grid."""
    manual = GLIOMA / "derivatives" / "manual"
    options = "--lesions", "glioma", "--raters", manual, "--participant-label", *subjects, *options
    bids_app(bids, output, "participant", *options)
    bids_app(bids, output, "group")
    table = pd.read_csv(output / "group" / "rater_scores.tsv", sep="\t", index_col="scan")
    for name in subjects:
        theirs, ours = (nib.load(root / name / "anat" / f"{name}_label-L_mask.nii.gz") for root in (manual, output))
        first, second = theirs.get_fdata() > 0.5, resample_from_to(ours, theirs, order=0).get_fdata() > 0.5
        table.loc[name, "dice_at_1_mm"] = 2 * (first & second).sum() / (first.sum() + second.sum())
        parts, _ = ndimage.label(second, np.ones((3, 3, 3)))
        table.loc[name, "stray_ml"] = (second & ~np.isin(parts, parts[first])).sum() / 1000
    summary = table.select_dtypes("number").agg(["mean", "std", "min", "median", "max"])
    return summary.round(3).to_dict() | {
        f"each_{name}": table[name].round(3).to_dict() for name in ("dice", "stray_ml")
    }


def false_tumour(output: Path) -> dict[str, float]:
    """In people with multiple sclerosis whom training never saw. All but one have their skull."""
    output.mkdir(exist_ok=True)
    (only_flair := output / "filter.json").write_text('{"t1w": {"acquisition": "*"}}')
    for dataset, subjects in {"heads": ["ms01", "ms20"], "wmh": held_out_subjects("wmh")}.items():
        options = "--lesions", "glioma", "--bids-filter-file", only_flair, "--participant-label", *subjects
        bids_app(DATA / dataset, output / dataset, "participant", *options)
    paths = sorted(output.glob("*/sub-*/**/*_lesion.tsv"))
    return {path.name.removesuffix("_lesion.tsv"): float(pd.read_csv(path, sep="\t")["value"][0]) for path in paths}


def main(output: Path, bundles: list[Path]) -> None:
    subjects, results = held_out_subjects("glioma"), {}
    for case, change in CASES.items():
        if not (bids := output / case / "bids").exists():
            names = [f"{name}/anat/{name}_FLAIR.nii" for name in subjects]
            make_dataset(bids, {name: change(nib.load(GLIOMA / f"{name}.gz")) for name in names})
        results[case] = scores(bids, output / case / "derivatives", subjects)
    for bundle in bundles:
        card = json.loads((bundle / "glioma.json").read_bytes())
        results[bundle.name] = {"recipe": card["recipe"], "validation": card["validation_accuracy"]}
        results[bundle.name] |= scores(GLIOMA, output / bundle.name, subjects, "--model", bundle)
    record("glioma", results | {"multiple_sclerosis_ml": false_tumour(output / "ms")})


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
