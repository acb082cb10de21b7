"""Hippocampus and amygdala volumes in heads rendered from the five label maps that training sets aside.

Usage: python benchmarks/atrophy.py OUT
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import DATA, bids_app, new_dataset, record, status_of, values_of
from rendering import render

from bids_app.schema.labels import NAMES

SET_ASIDE = (6, 11, 18, 10, 20)  # the first three are severely atrophic
STRUCTURES = {"hippocampus": (17, 53), "amygdala": (18, 54), "thalamus": (10, 49), "ventricle": (4, 43)}


def main(output: Path) -> None:
    bids, true = new_dataset(output / "bids"), {}
    for number in SET_ASIDE:
        name = f"sub-head{number:02}"
        image, ids = render(DATA / "labelmaps" / f"head{number:02}_dseg.nii.gz", number)
        (bids / name / "anat").mkdir(parents=True, exist_ok=True)
        image.to_filename(bids / name / "anat" / f"{name}_T1w.nii")
        true[name] = np.bincount(ids.ravel())
    bids_app(bids, derivatives := output / "derivatives", "participant", "--no-surfaces")
    results: dict[str, object] = {"states": {name: status_of(derivatives, name)["state"] for name in true}}
    for structure, sides in STRUCTURES.items():
        rows = {
            f"{name} {NAMES[side]}": (counts[side], values_of(derivatives, name).loc[(NAMES[side], "volume"), "value"])
            for name, counts in true.items()
            for side in sides
        }
        table = pd.DataFrame(rows, ["true", "measured"]).T
        results[structure] = {
            "slope": np.polyfit(table["true"], table["measured"], 1)[0].round(3),
            "r": table.corr().iloc[0, 1].round(3),
            "atrophic_excess_percent": (100 * (table["measured"] / table["true"] - 1))[:6].mean().round(1),
            "mm3": table.round().T.to_dict("list"),
        }
    record("atrophy", results)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
