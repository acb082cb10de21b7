"""CPU time and memory of --dry-run on large datasets of tiny images.

Usage: python benchmarks/dry_run_scale.py
"""

import gzip
import json
import resource
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from harness import HERE, bids_app, record

sys.path.append(str(HERE.parent / "tests"))
from helpers import make_dataset

SIZES = (2000, 20000)
IMAGE = gzip.compress(nib.Nifti1Image(np.ones((30, 30, 30), np.int16), np.eye(4)).to_bytes())
SIDECAR = json.dumps({"Manufacturer": "GE", "ManufacturersModelName": "Signa", "MagneticFieldStrength": 3}).encode()


def measure(subjects: int, inherited: bool) -> dict[str, float]:
    sidecars = ["./T1w.json"] if inherited else [f"sub-{n}/anat/sub-{n}_T1w.json" for n in range(subjects)]
    files = dict.fromkeys(map(str, range(subjects)), IMAGE) | dict.fromkeys(sidecars, SIDECAR)
    with tempfile.TemporaryDirectory() as folder:
        bids, before = make_dataset(Path(folder, "bids"), files), cpu_seconds()
        cost = bids_app(bids, Path(folder, "out"), "participant", "--dry-run")
    return {"cpu_seconds": round(cpu_seconds() - before, 1), "memory_gb": cost.memory_gb}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    results = {}
    for name, inherited in {"own sidecars": False, "inherited sidecar": True}.items():
        small, large = (measure(size, inherited) for size in SIZES)
        ratio = round(large["cpu_seconds"] / small["cpu_seconds"], 1)
        results[name] = {str(SIZES[0]): small, str(SIZES[1]): large, "ratio": ratio}
    record("dry_run_scale", results)
