"""Changed copies of real scans, measured through the command."""

import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from harness import DATA, FREESURFER, bids_app, new_dataset
from perturbations import Image, Subject

from bids_app.schema import outputs

Cases = dict[str, Callable[[Subject], Image]]
ORIGINAL: Cases = {"original": lambda subject: subject.image(subject.data)}


def load(name: str) -> Subject:
    return Subject(DATA / "t1w" / name / "anat" / f"{name}_T1w.nii.gz", FREESURFER / name / "mri" / "aparc+aseg.mgz")


def simulate(output: Path, name: str, cases: Cases) -> None:
    (folder := new_dataset(output / "bids") / name / "anat").mkdir(parents=True, exist_ok=True)
    subject = load(name)
    for case, change in cases.items():
        if not (path := folder / f"{name}_acq-{case}_T1w.nii").exists():
            change(subject).to_filename(path)


def measure(
    output: Path, subjects: list[str], cases: Cases, *more: str
) -> tuple[pd.DataFrame, dict[tuple[str, str], dict]]:
    """By subject and case: the values, with a column for each measure and region; and the status records."""
    for name in subjects:
        simulate(output, name, cases)
    (chosen := output / "filter.json").write_text(json.dumps({"t1w": {"acquisition": list(cases)}}))
    options = "--participant-label", *subjects, "--bids-filter-file", chosen
    bids_app(output / "bids", output / "derivatives", "participant", *options, *more, may_refuse=True)
    values, records = {}, {}
    for name in subjects:
        for case in cases:
            prefix = output / "derivatives" / name / "anat" / f"{name}_acq-{case}"
            records[name, case] = json.loads(Path(f"{prefix}_{outputs.status('T1w')}").read_bytes())
            if (later := Path(f"{prefix}_{outputs.status('surfaces')}")).exists():
                records[name, case]["flag_codes"] += json.loads(later.read_bytes())["flag_codes"]
            if not records[name, case]["error"]:
                table = pd.read_csv(f"{prefix}_{outputs.MORPH}", sep="\t", index_col=["measure", "region"])
                values[name, case] = table["value"]
    return pd.DataFrame(values).T, records


def percent_change(values: pd.DataFrame) -> pd.DataFrame:
    """From each subject's original scan."""
    return 100 * (values.div(values.xs("original", level=1), level=0) - 1)
