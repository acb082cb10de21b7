"""`--slurm`: scripts for the host to submit, since a container cannot call `sbatch`."""

import logging
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import jinja2

from bids_app.errors import UsageError
from bids_app.io.derivatives import describe_dataset
from bids_app.io.surface_spaces import ALWAYS_WRITTEN
from bids_app.io.templates import BUNDLED, templateflow_home
from bids_app.runner import costs
from bids_app.runner.editable import offer_script, replace_script
from bids_app.runner.job import first_statuses
from bids_app.runner.plan import plan_run
from bids_app.settings import ParticipantSettings, SlurmSettings

log = logging.getLogger(__name__)

MAX_TASKS = 200  # Slurm's default MaxArraySize is 1,001, and clusters also limit a user's queued jobs
SUBJECTS_PER_TASK = 5  # at least, to repay the start-up
TIME_MARGIN, START_MINUTES = 3, 5


def write_slurm_scripts(settings: ParticipantSettings, slurm: SlurmSettings) -> int:
    image = slurm.image or os.environ.get("APPTAINER_CONTAINER") or os.environ.get("SINGULARITY_CONTAINER")
    plan = plan_run(settings)
    templateflow = templateflow_home() if set(settings.output_spaces) - {BUNDLED, *ALWAYS_WRITTEN} else None
    inputs = [*slurm.folders, *filter(None, [templateflow])]
    linked = {job.scan.path.resolve().parent for job in plan.jobs}
    if outside := [path for path in linked if path.is_dir() and not any(map(path.is_relative_to, inputs))]:
        inputs += _few_folders(outside)
    folders = list(dict.fromkeys([*inputs, settings.output_dir, *filter(None, [settings.export_dir])]))
    if image and (odd := [str(folder) for folder in folders if re.search('[,:"\n]', str(folder))]):
        raise UsageError(f"{', '.join(odd)}: Apptainer cannot bind a path with a comma, colon or quote")
    if not (pending := plan.pending()):
        log.info("All %d scans are already done, so there is nothing to submit", len(plan.jobs))
        return 0
    describe_dataset(settings.output_dir, settings.bids_dir)
    if settings.export_dir:
        settings.export_dir.mkdir(parents=True, exist_ok=True)  # so that it can be bound
    # What this study's finished scans cost counts when it is more than ours did.
    earlier = [status for job in plan.jobs for status in first_statuses(job.scan, settings)]
    slowest = max([0, *(sum(status.seconds.values()) for status in earlier)])
    memory_gb = max([*(costs.memory_gb(job.scan) for job in pending), *(s.peak_memory_gb or 0 for s in earlier)])
    killed = any(status.error_code in ("killed", "out_of_memory") for status in earlier)
    seconds: dict[str, float] = defaultdict(float)
    for job, works in pending.items():
        seconds[job.scan.subject] += max(costs.core_seconds(job.scan, (work.stage for work in works)), slowest)
    tasks = min(math.ceil(len(seconds) / SUBJECTS_PER_TASK), MAX_TASKS, _max_array_size())
    longest = max(sum(list(seconds.values())[task::tasks]) for task in range(tasks))
    folder = settings.output_dir / "slurm"
    content = {
        "settings": settings,
        "slurm": slurm,
        "image": image,
        "folders": folders,
        "templateflow": templateflow,
        "python": sys.executable,
        "subjects": list(seconds),
        "tasks": tasks,
        "minutes": START_MINUTES + math.ceil(TIME_MARGIN * longest / 60),
        "memory_gb": math.ceil(slurm.memory_gb or (memory_gb + 1) * (2 if killed else 1)),
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bids_app.runner"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        comment_start_string="{##",
        finalize=lambda value: shlex.quote(str(value)),  # users' text stays text
    )
    writers = {"participant.sbatch": replace_script, "group.sbatch": offer_script, "submit.sh": replace_script}
    for name, write in writers.items():
        write(folder / name, templates.get_template(name).render(content))
    log.info("%d scans in %d tasks. Submit with: bash %s", len(pending), tasks, shlex.quote(str(folder / "submit.sh")))
    return 0


def _few_folders(folders: list[Path]) -> list[Path]:
    """Folders that hold them all: one for each top-level tree."""
    trees = {folder.parts[:2] for folder in folders}
    return [
        Path(os.path.commonpath([folder for folder in folders if folder.parts[:2] == tree])) for tree in sorted(trees)
    ]


def _max_array_size() -> int:
    if not (scontrol := shutil.which("scontrol")):
        return MAX_TASKS
    try:
        config = subprocess.run([scontrol, "show", "config"], capture_output=True, text=True, timeout=5).stdout
    except subprocess.TimeoutExpired:
        return MAX_TASKS
    return int(match[1]) if (match := re.search(r"MaxArraySize\s*=\s*([1-9]\d*)", config)) else MAX_TASKS
