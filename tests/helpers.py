"""Building small datasets, and running the installed command on them."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import nibabel as nib
import pandas as pd
import pytest

from bids_app.cli import main

BIN = Path(sys.executable).parent
DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the reference scans in ../shared/data are absent")
needs_proc = pytest.mark.skipif(
    not Path(f"/proc/self/task/{os.getpid()}/children").exists(), reason="/proc lists no children"
)
CPUS = sorted(os.sched_getaffinity(0))
GLIOMA = ("participant", "--lesions", "glioma")


def command(*arguments, **options):
    return subprocess.run(
        [BIN / "bids_app", *map(str, arguments)], capture_output=True, text=True, timeout=800, **options
    )


def in_process(*arguments):
    """The exit code of the command, without the seconds that its imports take."""
    return main(list(map(str, arguments)))


def children(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def start(*arguments, **options):
    return subprocess.Popen([BIN / "bids_app", *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options)


def worker_of(process, record):
    """The process that measures the scan with this status record, once it has started."""
    while process.poll() is None:
        with suppress(OSError):  # libraries start brief programs as they are imported; a worker has two threads
            for pid in (pid for server in children(process.pid) for pid in children(server)):
                if record.exists() and len(list(Path(f"/proc/{pid}/task").iterdir())) > 1:
                    return pid
        time.sleep(0.02)
    pytest.fail(process.stderr.read())


def on_every_cpu():
    os.sched_setaffinity(0, CPUS)


def make_dataset(root, images):
    """`images` maps a subject's label, or a relative path, to a NIfTI image or to bytes."""
    root.mkdir(parents=True, exist_ok=True)
    (root / "dataset_description.json").write_text(json.dumps({"Name": "Simulated", "BIDSVersion": "1.10.0"}))
    for name, image in images.items():
        path = root / (name if "/" in name else f"sub-{name}/anat/sub-{name}_T1w.nii.gz")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(image) if isinstance(image, bytes) else image.to_filename(path)
    return root


def copy_renamed(source, target, moves):
    """With these replacements in the target's path, and in a JSON file's text."""

    def moved(text):
        return re.sub("|".join(moves), lambda found: moves[found[0]], text)

    (target := Path(moved(str(target)))).parent.mkdir(parents=True, exist_ok=True)
    target.write_text(moved(source.read_text())) if source.suffix == ".json" else shutil.copyfile(source, target)


def nifti(volume, data=None):
    return nib.Nifti1Image(volume.data if data is None else data, volume.affine)


def read_tsv(path):
    return pd.read_csv(path, sep="\t", dtype={"participant_id": str}, na_values=["n/a"], keep_default_na=False)


def morph(output, label):
    [path] = (path for path in output.glob(f"sub-{label}/**/*_morph.tsv") if "_seg-" not in path.name)
    return read_tsv(path).set_index(["region", "measure"])["value"]


def status(output, label, suffix="T1w"):
    [path] = output.glob(f"sub-{label}/**/*_desc-{suffix}_status.json")
    return json.loads(path.read_text())


def lesion_ml(output, label, ending="lesion"):
    path = output / f"sub-{label}/anat/sub-{label}_{ending}.tsv"
    return read_tsv(path).query("measure == 'volume_ml'")["value"].iloc[0]


def snapshot(folder):
    """Every file's and folder's size and time of change."""
    return {path: (path.lstat().st_size, path.lstat().st_mtime_ns) for path in folder.rglob("*")}
