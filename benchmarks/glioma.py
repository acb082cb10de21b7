"""Glioma masks against the BraTS raters' on the test split, and what is called tumour in heads with multiple sclerosis.

Usage: python benchmarks/glioma.py OUT [BUNDLE...]     (other bundles are scored on the unchanged scans)
"""

import json
import sys
from pathlib import Path

import ants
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
    """`dice_at_1_mm` is on the raters' own grid; the other scores are on the scan's."""
    manual = GLIOMA / "derivatives" / "manual"
    options = "--lesions", "glioma", "--raters", manual, "--participant-label", *subjects, *options
    bids_app(bids, output, "participant", *options)
    bids_app(bids, output, "group")
    table = pd.read_csv(output / "group" / "rater_scores.tsv", sep="\t", index_col="scan")
    for name in subjects:
        theirs, ours = (nib.load(root / name / "anat" / f"{name}_label-L_mask.nii.gz") for root in (manual, output))
        first, second = theirs.get_fdata() > 0.5, resample_from_to(ours, theirs, order=0).get_fdata() > 0.5
        table.loc[name, "dice_at_1_mm"] = 2 * (first & second).sum() / (first.sum() + second.sum())
    summary = table.select_dtypes("number").agg(["mean", "std", "min", "median", "max"])
    return summary.round(3).to_dict() | {"each_dice": table["dice"].round(3).to_dict()}


def false_tumour(output: Path) -> dict[str, dict[str, float]]:
    """The brain is the labelled tissue of the session's T1w scan, closed over its sulci."""
    bids_app(DATA / "heads", output, "participant", "--lesions", "glioma", "--participant-label", "ms01", "ms20")
    results = {}
    for path in sorted(output.glob("sub-*/**/*_label-L_mask.nii.gz")):
        prefix = str(path).removesuffix("_label-L_mask.nii.gz")
        lesion, ids = ants.image_read(str(path)), ants.image_read(f"{prefix}_desc-aparcaseg_dseg.nii.gz")
        tissue = ids.new_image_like(ndimage.binary_closing(ids.numpy() > 0, np.ones((9, 9, 3))).astype(np.float32))
        transforms = [f"{prefix}_from-FLAIR_to-T1w_mode-image_xfm.mat"]
        brain = ants.apply_transforms(lesion.clone("float"), tissue, transforms, whichtoinvert=[True]).numpy() > 0.5
        ml = lesion.numpy() * np.prod(lesion.spacing) / 1000
        results[Path(prefix).name] = {
            "inside_ml": round(float(ml[brain].sum()), 2),
            "outside_ml": round(float(ml[~brain].sum()), 2),
        }
    return results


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
    record("glioma", results | {"multiple_sclerosis": false_tumour(output / "ms")})


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
