"""What the benchmarks share: running the installed command, and recording results."""

import json
import os
import platform
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_app.io.images import load_volume
from bids_app.networks.cards import find_cards, read_card
from bids_app.volume import Volume

HERE = Path(__file__).resolve().parent
DATA = HERE.parents[1] / "shared" / "data"
FREESURFER = DATA / "t1w" / "derivatives" / "freesurfer"


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory_gb: float  # of the command's own process
    cpu_seconds: float


def timed(*arguments: object, may_refuse: bool = False) -> Cost:
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, may_refuse):
        sys.exit(f"failed: {arguments}")
    return Cost(
        round(time.perf_counter() - started, 2),
        round(usage.ru_maxrss / 2**20, 2),
        round(usage.ru_utime + usage.ru_stime, 2),
    )


def bids_app(*arguments: object, may_refuse: bool = False) -> Cost:
    """With `may_refuse`, a failed scan does not end the benchmark."""
    return timed(Path(sys.executable).with_name("bids_app"), *arguments, may_refuse=may_refuse)


def new_dataset(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "dataset_description.json").write_text(json.dumps({"Name": "Simulated", "BIDSVersion": "1.10.0"}))
    return folder


def held_out_subjects(dataset: str = "t1w") -> list[str]:
    return list(pd.read_csv(DATA / dataset / "participants.tsv", sep="\t").query("split == 'test'")["participant_id"])


def status_of(output: Path, subject: str, record: str = "[TF]*") -> dict:
    """By default that of the scan's first stage, T1w or FLAIR."""
    return json.loads(next(output.glob(f"{subject}/**/*_desc-{record}_status.json")).read_bytes())


def values_of(output: Path, subject: str, ending: str = "morph") -> pd.DataFrame:
    path = min(output.glob(f"{subject}/**/*_{ending}.tsv"), key=lambda path: len(path.name))  # not an atlas's
    return pd.read_csv(path, sep="\t", index_col=["region", "measure"])


def image_of(output: Path, subject: str, ending: str) -> Volume:
    return load_volume(output / subject / "anat" / f"{subject}_{ending}")


def record(name: str, results: object) -> None:
    """Print the results, and keep them with the hardware and the models that gave them."""
    from bids_app.networks.inference import choose_device, describe_device  # torch would inflate a child's peak memory

    context = {
        "cpus": len(os.sched_getaffinity(0)),
        "machine": platform.machine(),
        "computed_on": describe_device(choose_device("auto")),
        "models": {task: read_card(card)["sha256"][:12] for task, card in find_cards().items()},
    }
    text = json.dumps(context | {"results": results}, indent=2)
    (HERE / "results").mkdir(exist_ok=True)
    (HERE / "results" / f"{name}.json").write_text(text + "\n")
    print(text)
