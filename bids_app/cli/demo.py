"""`--demo`: a simulated study of two sites and two groups, from scans to the group report."""

import itertools
import logging
from contextlib import closing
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
from bids_app.simulation import Scanner, simulate_head

log = logging.getLogger(__name__)

SITES = {"north": Scanner(400, 0.62, 0.02), "south": Scanner(1500, 0.76, 0.03)}
ATROPHY_MM = {"control": 0.0, "atrophy": 0.5}
PEOPLE_PER_CELL = 2
README = "Simulated scans, made by `bids_app --demo` from the ICBM152 2009a template. They show no real person.\n"


def run_demo(folder: Path, resources: Resources) -> int:
    bids_dir, output_dir = folder / "bids", folder / "derivatives"
    simulate_study(bids_dir)
    with closing(Workers()) as workers:
        failed = run_participants(ParticipantSettings(bids_dir, output_dir, resources), workers)
    analysis = AnalysisSettings(contrasts=(Contrast("group", ("atrophy", "control")),))
    return failed or run_group(GroupSettings(bids_dir, output_dir, analysis, work_dir=resources.work_dir))


def simulate_study(bids_dir: Path) -> None:
    readme = bids_dir / "README"
    if bids_dir.exists() and any(bids_dir.iterdir()) and not (readme.exists() and readme.read_text() == README):
        raise UsageError(f"{bids_dir} exists and is not a demo. Give --demo a new folder")
    log.info("Simulating a study in %s", bids_dir)
    write_text(readme, README)
    write_json(bids_dir / "dataset_description.json", {"Name": "Simulated demo study", "BIDSVersion": "1.10.0"})
    rows = []
    for number, (site, group, _) in enumerate(itertools.product(SITES, ATROPHY_MM, range(PEOPLE_PER_CELL)), start=1):
        subject = f"sub-simulated{number}"
        rows.append({"participant_id": subject, "site": site, "group": group})
        if not (path := bids_dir / subject / "anat" / f"{subject}_T1w.nii.gz").exists():
            with atomic(path) as partial:
                save_volume(simulate_head(number, SITES[site], ATROPHY_MM[group]), partial)
    write_table(pd.DataFrame(rows), bids_dir / "participants.tsv")
