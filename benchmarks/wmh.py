"""White-matter lesions: the test split, slice thickness, grafted loads, atrophic heads, healthy hemispheres, and time.

Usage: python benchmarks/wmh.py OUT [BUNDLE]     (the simulated scans in OUT are kept, and used again)
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import clinical
import nibabel as nib
import numpy as np
import pandas as pd
import vascular
from harness import DATA, HERE, bids_app, held_out_subjects, record, status_of
from scipy import stats

sys.path.append(str(HERE.parent / "tests"))
from helpers import make_dataset

WMH, GLIOMA = DATA / "wmh", DATA / "glioma"
HOSTS = {"brats01476": 0.45, "brats01426": 0.7}  # test scans whose tumour keeps to one side, with the grafts' contrast
LOADS_ML = [1, 4, 12, 30, 60]
ATROPHIC_ML = {"06": 40, "11": 15, "18": 4}  # label maps that the lesion network was not trained on
SCORES = ["dice", "lesion_f1", "volume_ml", "reference_ml"]


def load(root: Path, label: str, ending: str = "FLAIR") -> nib.Nifti1Image:
    return nib.as_closest_canonical(nib.load(root / f"sub-{label}/anat/sub-{label}_{ending}.nii.gz"))


def tumour_of(label: str) -> np.ndarray:
    return load(GLIOMA / "derivatives/manual", label, "label-L_mask").get_fdata() > 0


def simulations() -> Iterator[tuple[str, nib.Nifti1Image, np.ndarray | None]]:
    """Each scan's label, image and lesions. One whose label ends in `thick` is another's, in 5 mm slices."""
    yield "ljubljana26thick", clinical.with_thick_slices(load(WMH, "ljubljana26")), None
    for seed, (label, contrast) in enumerate(HOSTS.items()):
        host = vascular.mirrored(load(GLIOMA, label), tumour_of(label))
        for ml, mask in zip(
            LOADS_ML, vascular.lesions(*vascular.white_and_ventricles(host), LOADS_ML, seed), strict=True
        ):
            yield f"graft{seed}x{ml:02}", (image := vascular.grafted(host, mask, contrast)), mask
            if ml == 12:
                yield f"graft{seed}x{ml:02}thick", clinical.with_thick_slices(image), None
    for number, ml in ATROPHIC_ML.items():
        ids = nib.as_closest_canonical(nib.load(DATA / f"labelmaps/head{number}_dseg.nii.gz"))
        image, mask = vascular.painted(ids, ml, int(number))
        yield f"atrophic{number}", image, mask
        yield f"atrophic{number}thick", clinical.with_thick_slices(image), None


def measured(bids: Path, output: Path, *options: object) -> pd.DataFrame:
    bids_app(bids, output, "participant", "--lesions", "wmh", *options)
    bids_app(bids, output, "group")
    table = pd.read_csv(output / "group/wmh.tsv", sep="\t", index_col="scan").dropna(subset="volume_ml")
    if (path := output / "group/wmh_rater_scores.tsv").exists():
        table = table.join(pd.read_csv(path, sep="\t", index_col="scan")[["dice", "lesion_f1", "reference_ml"]])
    return table.rename(lambda name: name.removeprefix("sub-"))


def healthy_hemispheres(output: Path, *options: object) -> dict[str, object]:
    """With both kinds asked for, in the glioma test split."""
    subjects, rows = held_out_subjects("glioma"), {}
    bids_app(GLIOMA, output, "participant", "--lesions", "wmh", "glioma", "--participant-label", *subjects, *options)
    for label in (name.removeprefix("sub-") for name in subjects):
        found, tumour = load(output, label, "label-WMH_mask").get_fdata() > 0, tumour_of(label)
        healthy = vascular.healthy_hemisphere(tumour, load(GLIOMA, label).get_fdata() > 0)
        rows[label] = {"healthy_side_ml": found[healthy].sum() / 1000, "in_tumour_ml": found[tumour].sum() / 1000}
    return summarised(pd.DataFrame(rows).T)


def timed(output: Path, *options: object) -> dict[str, object]:
    """One 1 mm scan, from the command's start to its report."""
    cost = bids_app(WMH, output, "participant", "--lesions", "wmh", "--participant-label", "ljubljana26", *options)
    return vars(cost) | {"steps": status_of(output, "sub-ljubljana26", "WMH")["seconds"]}


def summarised(table: pd.DataFrame) -> dict[str, object]:
    return pd.concat([table, table.agg(["mean", "median"])]).round(3).to_dict("index")


def main(output: Path, options: list[object]) -> None:
    bids, truth, runs = output / "bids", output / "truth", output / "derivatives"
    for label, image, mask in () if bids.exists() else simulations():
        make_dataset(bids, {f"sub-{label}/anat/sub-{label}_FLAIR.nii": image})
        if mask is not None:
            drawn = nib.Nifti1Image(mask.astype(np.uint8), image.affine)
            make_dataset(truth, {f"sub-{label}/anat/sub-{label}_label-WMH_mask.nii.gz": drawn})
    shutil.rmtree(runs, ignore_errors=True)
    (only_flair := output / "filter.json").write_text('{"t1w": {"acquisition": "*"}}')
    options = [*options, "--bids-filter-file", only_flair]
    chosen = "--participant-label", *held_out_subjects("wmh")
    test = measured(WMH, runs / "test", "--raters", WMH / "derivatives/manual", *chosen, *options)
    simulated = measured(bids, runs / "simulated", "--raters", truth, *options)
    volumes = pd.concat([test, simulated])["volume_ml"]
    thick = volumes.filter(regex="thick$").rename(lambda name: name.removesuffix("thick"))
    grafts, atrophic = (simulated.filter(like=name, axis=0)[SCORES].dropna() for name in ("graft", "atrophic"))
    line = stats.linregress(grafts["reference_ml"], grafts["volume_ml"])
    results = {
        "test_split": summarised(test[SCORES].assign(volume_error=test["volume_ml"] / test["reference_ml"] - 1)),
        "change_in_5_mm_slices": (thick / volumes[thick.index] - 1).round(3).to_dict(),
        "grafts": {"slope": round(line.slope, 3), "intercept_ml": round(line.intercept, 2)} | summarised(grafts),
        "atrophic": summarised(atrophic),
        "healthy_hemispheres": healthy_hemispheres(runs / "glioma", *options),
        "one_scan": {f"{cores}_cores": timed(runs / f"timed{cores}", "--nprocs", cores, *options) for cores in (1, 2)},
    }
    record("wmh", results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [word for bundle in sys.argv[2:] for word in ("--model", bundle)])
