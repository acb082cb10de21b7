"""Time and memory through each interface, beside a baseline run on the same scans.

Usage: python benchmarks/speed.py [--baseline COMMAND] [--container COMMAND] [--earlier COMMAND] [PART...]

The baseline takes T1w files. The container's command, and that of an earlier version, take bids_app's arguments.
"""

import argparse
import json
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from harness import DATA, FREESURFER, bids_app, held_out_subjects, record, timed, values_of
from safetensors import safe_open

from bids_app.schema import labels

ONE, FOUR = ["sub-aomic01"], ["sub-aomic01", "sub-aomic02", "sub-avanto10", "sub-colin"]
ADDITIONS = {
    "comparison": ("--fs-subjects-dir", FREESURFER),
    "DKT": ("--atlas", "DKT"),
    "Destrieux": ("--atlas", "Destrieux"),
    "template": ("--output-spaces", "MNI152NLin2009aSym"),
}
SCRIPTS = {
    "measure_t1w": "import sys, bids_app; bids_app.measure_t1w(sys.argv[1], surfaces=True)",
    "Nipype": """
import sys
from bids_app.workflows import init_anat_wf
workflow = init_anat_wf(surfaces=True, omp_nthreads=int(sys.argv[3]))
workflow.inputs.inputnode.t1w, workflow.base_dir = sys.argv[1:3]
workflow.run()
""",
}
TRAINING_STEPS = 150


def t1w(subject: str) -> Path:
    return DATA / "t1w" / subject / "anat" / f"{subject}_T1w.nii.gz"


def arguments(output: Path, subjects: list[str], *options: object, dataset: str = "t1w") -> tuple[object, ...]:
    return DATA / dataset, output, "participant", *options, "--participant-label", *subjects


def measure(output: Path, subjects: list[str], *options: object, dataset: str = "t1w") -> dict:
    seconds = bids_app(*arguments(output, subjects, *options, dataset=dataset)).seconds
    records = [json.loads(path.read_bytes()) for path in sorted(output.glob("sub-*/**/*_status.json"))]
    first = [own for own in records if own["source"] == records[0]["source"]]
    return {
        "seconds": seconds,
        "peak_memory_gb": max(own["peak_memory_gb"] for own in records),
        "steps_of_first_scan": [own["seconds"] for own in first],
    }


def heads(scratch: Path, options: argparse.Namespace) -> dict:
    one, four = measure(scratch / "one", ONE), measure(scratch / "four", FOUR)
    results = {"one": one, "four": four, "four without surfaces": measure(scratch / "flat", FOUR, "--no-surfaces")}
    if options.container:
        results["one in the container"] = {"seconds": timed(*options.container, *arguments(scratch / "c", ONE)).seconds}
    if options.baseline:
        theirs = {size: timed(*options.baseline, *map(t1w, own)) for size, own in (("one", ONE), ("four", FOUR))}
        for name, own in results.items():
            own["ratio_to_baseline"] = round(own["seconds"] / theirs[name.split()[0]].seconds, 3)
        results["baseline"] = {size: vars(cost) for size, cost in theirs.items()}
    return results


def interfaces(scratch: Path, options: argparse.Namespace) -> dict:
    command = measure(scratch / "command", ONE)["seconds"]
    given = t1w(ONE[0]), scratch / "nipype", len(os.sched_getaffinity(0))
    costs = {name: timed(sys.executable, "-c", script, *given) for name, script in SCRIPTS.items()}
    results = {name: vars(own) | {"ratio": round(own.seconds / command, 2)} for name, own in costs.items()}
    finer = measure(scratch / "finer", ["sub-forrest"], dataset="heads")
    return {"command": command, **results, "0.67 mm": finer | {"ratio": round(finer["seconds"] / command, 2)}}


def precision(scratch: Path, options: argparse.Namespace) -> dict:
    """The four heads with AVX2 and float32 only, and the percentages by which this CPU's own numbers differ."""
    bids_app(*arguments(scratch / "four", FOUR))
    with patch.dict(os.environ, ONEDNN_MAX_CPU_ISA="AVX2"):
        result = measure(scratch / "float32", FOUR)
    ratios = [values_of(scratch / "four", own) / values_of(scratch / "float32", own) for own in FOUR]
    change = 100 * (pd.concat(ratios, axis=1, ignore_index=True) - 1).abs()
    parcels = change[change.index.get_level_values("region").str.startswith("ctx-")].stack().groupby("measure")
    structures = [(f"{side}-{name}", "volume") for side in ("Left", "Right") for name in labels.SUBCORTICAL]
    return result | {
        "cortex, largest": change.loc["Cortex"].max(axis=1).round(2).to_dict(),
        "subcortical, largest": round(change.loc[structures].max(axis=None), 2),
        "parcels": parcels.agg(["median", "max"]).round(2).to_dict(),
    }


def additions(scratch: Path, options: argparse.Namespace) -> dict:
    """Seconds for one finished scan, and for each of four."""
    results: dict[str, dict[str, float]] = {}
    for size, subjects in (("one", ONE), ("four", FOUR)):
        bids_app(*arguments(output := scratch / size, subjects))
        for name, added in (
            ADDITIONS | {"export": ("--export-freesurfer", scratch / f"{size}_fs"), "nothing": ()}
        ).items():
            seconds = bids_app(*arguments(output, subjects, *added)).seconds
            results.setdefault(name, {})[size] = round(seconds / len(subjects), 2)
    return results


def lesions(scratch: Path, options: argparse.Namespace) -> dict:
    flairs = held_out_subjects("glioma")
    return {
        f"{kind}, {len(own)}": measure(scratch / f"{kind}{len(own)}", own, "--lesions", kind, dataset="glioma")
        for kind in ("glioma", "wmh")
        for own in (flairs[:1], flairs)
    }


def training(scratch: Path, options: argparse.Namespace) -> dict:
    """Steps a second of the anatomy network, by the run's own clock, which leaves out preparation and validation."""
    (maps := scratch / "maps").mkdir()
    shutil.copy(min((DATA / "labelmaps").glob("*.nii.gz")), maps)
    given = "--labels", FREESURFER, "--label-maps", maps, "--steps", TRAINING_STEPS, "--nprocs", 1, "--fine-tune"
    given += "--participant-label", "bert", "avanto01", "avanto05", "--validation-label", "avanto05"
    rates = {}
    for name, command in {"this": [Path(sys.executable).with_name("bids_app")], "earlier": options.earlier}.items():
        if command:
            timed(*command, DATA / "t1w", scratch / name, "train", "--task", "anatomy", *given)
            with safe_open(scratch / name / "checkpoints" / "anatomy.safetensors", "np") as stored:
                rates[name] = round(TRAINING_STEPS / json.loads(stored.metadata()["progress"])["seconds"], 2)
    return rates


def start(scratch: Path, options: argparse.Namespace) -> dict[str, float]:
    """The size of a dataset matters only before the measuring starts, which is where a dry run ends."""
    bids, scan = scratch / "large", t1w(ONE[0])
    bids.mkdir()
    shutil.copy(DATA / "t1w/dataset_description.json", bids)
    seconds = {}
    for size in (1, 2000):
        for number in range(size):
            if not (link := bids / f"sub-{number}/anat/sub-{number}_T1w.nii.gz").exists():
                link.parent.mkdir(parents=True)
                link.symlink_to(scan)
        dry_run = bids, scratch / "none", "participant", "--dry-run", "--participant-label", 0
        seconds[f"dry run, one of {size}"] = bids_app(*dry_run).seconds
    return seconds | {"help": bids_app("--help").seconds}


PARTS = {part.__name__: part for part in (heads, precision, interfaces, additions, lesions, training, start)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for flag in ("--baseline", "--container", "--earlier"):
        parser.add_argument(flag, type=shlex.split)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    chosen = parser.parse_args()
    bids_app("--compile")
    with tempfile.TemporaryDirectory() as folder:
        results = {name: PARTS[name](Path(folder), chosen) for name in chosen.parts}
    record("speed", results)
