"""Agreement with FreeSurfer on the test split.

Usage: python benchmarks/accuracy.py OUT
"""

import sys
from pathlib import Path

import nibabel as nib
import pandas as pd
from harness import DATA, FREESURFER, bids_app, held_out_subjects, image_of, record, status_of, values_of
from nibabel.processing import resample_from_to
from scipy import ndimage
from surfaces import boundary_scores

from bids_app.io.images import load_volume
from bids_app.schema import labels, outputs


def cortex_kept(output: Path, subject: str) -> float:
    mask = nib.load(output / subject / "anat" / f"{subject}_desc-brain_mask.nii.gz")
    reference = resample_from_to(nib.load(FREESURFER / subject / "mri" / "aparc+aseg.mgz"), mask, order=0)
    return float(mask.get_fdata()[reference.get_fdata() >= 1000].mean())


def tissue_outside_ml(output: Path, subject: str) -> float:
    """Labelled over 3 mm from anything that FreeSurfer labels."""
    ours = image_of(output, subject, outputs.APARCASEG)
    reference = load_volume(FREESURFER / subject / "mri" / "aparc+aseg.mgz").on(ours.grid, "nearest").data
    return float((ours.data[ndimage.distance_transform_edt(reference == 0) > 3] > 0).sum() / 1000)


def score(output: Path, subject: str) -> dict[str, float]:
    scores = status_of(output, subject, "freesurfer")["quality"]
    scores["cortex_in_mask"] = cortex_kept(output, subject)
    scores |= {"tissue_outside_ml": tissue_outside_ml(output, subject), **boundary_scores(output, subject)}
    compared = values_of(output, subject, "desc-freesurfer_agreement")
    if "freesurfer" in compared and ("Cortex", "thickness") in compared.index:
        parcels = compared.xs("thickness", level="measure").filter(like="ctx-", axis=0)
        ratios = compared["value"] / compared["freesurfer"]
        scores |= {
            "thickness": compared.loc[("Cortex", "thickness"), "value"],
            "freesurfer_thickness": compared.loc[("Cortex", "thickness"), "freesurfer"],
            "parcel_thickness_error": parcels["difference"].abs().mean(),
            **{f"{name}_ratio": ratios[name, "volume"] for name in labels.WHOLE_BRAIN if (name, "volume") in ratios},
            "icv_over_etiv": ratios["ICV", "volume"],
        }
    return scores


def main(output: Path) -> None:
    subjects = held_out_subjects()
    bids_app(DATA / "t1w", output, "participant", "--participant-label", *subjects, "--fs-subjects-dir", FREESURFER)
    table = pd.DataFrame({subject: score(output, subject) for subject in subjects})
    table["mean"] = table.mean(axis=1)
    record("accuracy", {name: column.dropna().round(4).to_dict() for name, column in table.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
