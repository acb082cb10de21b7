"""`--demo`: a simulated study of two sites, two groups and two visits, from scans to the group report."""

import itertools
import logging
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd

from bids_app.errors import UsageError
from bids_app.io.atomic import atomic, write_json, write_text
from bids_app.io.images import save_volume
from bids_app.io.tables import write_table
from bids_app.runner.group import run_group
from bids_app.runner.participant import run_participants
from bids_app.runner.workers import Workers
from bids_app.settings import AnalysisSettings, Contrast, GroupSettings, ParticipantSettings, Resources
from bids_app.simulation import Scanner, simulate_flair, simulate_head

log = logging.getLogger(__name__)

SITES = {"north": Scanner(400, 0.62, 0.02), "south": Scanner(1500, 0.76, 0.03)}
# At the first visit, the thinning and the lesions' reach; then the temporal lobes' yearly loss. All are in mm.
GROUPS = {"control": (0.0, 3.0, 0.0), "atrophy": (0.5, 6.0, 0.15)}
PEOPLE_PER_CELL, YEARS_APART = 2, 2
README = "Simulated visits, made by `bids_app --demo` from the ICBM152 2009a template. They show no real person.\n"


def run_demo(folder: Path, resources: Resources) -> int:
    bids_dir, output_dir = folder / "bids", folder / "derivatives"
    simulate_study(bids_dir)
    with closing(Workers()) as workers:
        failed = run_participants(ParticipantSettings(bids_dir, output_dir, resources, lesions=("wmh",)), workers)
    analysis = AnalysisSettings(contrasts=(Contrast("group", ("atrophy", "control")),), formula="group * years")
    return failed or run_group(GroupSettings(bids_dir, output_dir, analysis, work_dir=resources.work_dir))


def simulate_study(bids_dir: Path) -> None:
    readme = bids_dir / "README"
    if bids_dir.exists() and any(bids_dir.iterdir()) and not (readme.exists() and readme.read_text() == README):
        raise UsageError(f"{bids_dir} exists and is not this version's demo. Give --demo a new folder")
    log.info("Simulating a study in %s", bids_dir)
    write_text(readme, README)
    write_json(bids_dir / "dataset_description.json", {"Name": "Simulated demo study", "BIDSVersion": "1.10.0"})
    people = []
    for number, (site, group, _) in enumerate(itertools.product(SITES, GROUPS, range(PEOPLE_PER_CELL)), start=1):
        people.append({"participant_id": f"sub-simulated{number}", "site": site, "group": group})
        _simulate_person(bids_dir / f"sub-simulated{number}", number, SITES[site], *GROUPS[group])
    write_table(pd.DataFrame(people), bids_dir / "participants.tsv")


def _simulate_person(folder: Path, seed: int, scanner: Scanner, thinning: float, lesions: float, loss: float) -> None:
    """A T1w scan at each visit, and a FLAIR at the first."""
    scans = {
        ("ses-1", "T1w"): partial(simulate_head, seed, scanner, thinning),
        ("ses-1", "FLAIR"): partial(simulate_flair, seed, scanner, lesions),
        ("ses-2", "T1w"): partial(simulate_head, seed, scanner, thinning, loss * YEARS_APART, visit=1),
    }
    for (session, suffix), simulate in scans.items():
        if not (path := folder / session / "anat" / f"{folder.name}_{session}_{suffix}.nii.gz").exists():
            with atomic(path) as unfinished:
                save_volume(simulate(), unfinished)
    visits = pd.DataFrame({"session_id": ["ses-1", "ses-2"], "years": [0, YEARS_APART]})
    write_table(visits, folder / f"{folder.name}_sessions.tsv")
