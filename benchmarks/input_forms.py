"""How far the measurements of one scan differ between its ordinary forms, and what each form costs.

Usage: python benchmarks/input_forms.py OUT [SUBJECT]
"""

import sys
from pathlib import Path

import pandas as pd
from harness import DATA, HERE, bids_app, record, status_of, values_of

sys.path.append(str(HERE.parent / "tests"))
from forms import FORMS, load_head
from helpers import make_dataset

from bids_app.schema import labels

SUBCORTICAL = [f"{side}-{name}" for side in ("Left", "Right") for name in labels.SUBCORTICAL]


def changes(percent: pd.Series) -> dict[str, float]:
    volume, thickness = (percent.xs(measure, level="measure") for measure in ("volume", "thickness"))
    return {
        "thickness": thickness["Cortex"],
        "cortex": volume["Cortex"],
        "white": volume.filter(like="Cerebral-White").mean(),
        "icv": volume["ICV"],
        "subcortical_median": volume[SUBCORTICAL].abs().median(),
        "subcortical_worst": volume[SUBCORTICAL].abs().max(),
        "parcel_thickness_median": thickness.filter(like="ctx-").abs().median(),
        "parcel_thickness_worst": thickness.filter(like="ctx-").abs().max(),
        "parcel_volume_median": volume.filter(like="ctx-").abs().median(),
        "parcel_volume_worst": volume.filter(like="ctx-").abs().max(),
    }


def main(output: Path, subject: str = "sub-aomic01") -> None:
    if not (output / "bids").exists():
        image, brain = load_head(DATA / "t1w", subject)
        for name, form in {"clean": lambda image, _: image, **FORMS}.items():
            make_dataset(output / "bids", {f"sub-{name}/anat/sub-{name}_T1w.nii": form(image, brain)})
    bids_app(output / "bids", results := output / "derivatives", "participant", "--no-surfaces")
    clean = values_of(results, "sub-clean")["value"]
    table = pd.DataFrame(
        {
            name: changes(100 * (values_of(results, f"sub-{name}")["value"] / clean - 1))
            | {"peak_memory_gb": status_of(results, f"sub-{name}")["peak_memory_gb"]}
            for name in FORMS
        }
    )
    record("input_forms", {"subject": subject} | {name: own.dropna().round(2).to_dict() for name, own in table.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
