"""The shipped anatomy network on the test split under each form of the preindicator, with masks from the labels.

Usage: python benchmarks/normalisation.py
"""

import pandas as pd
from harness import DATA, FREESURFER, held_out_subjects, record

from bids_app.experiment import tables
from bids_app.experiment.scores import score_scan
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import find_cards
from bids_app.training.brains import prepare
from bids_app.training.samples import Sample

if __name__ == "__main__":
    models = {"shipped": load_model(find_cards()["anatomy"])}
    samples = [
        Sample(
            name, "test", DATA / "t1w" / name / "anat" / f"{name}_T1w.nii.gz", FREESURFER / name / "mri/aparc+aseg.mgz"
        )
        for name in held_out_subjects()
    ]
    summary = tables.summary(pd.concat(score_scan(own, prepare(*own.load()), models) for own in samples)).set_index(
        tables.CONDITION
    )
    record("normalisation", summary.loc["shipped", ["dice_cortex", "thickness_mean_abs_error"]].round(4).T.to_dict())
