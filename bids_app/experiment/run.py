"""The `experiment` level."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from bids_app.errors import UsageError
from bids_app.experiment import plots, tables
from bids_app.experiment.scores import score_scan
from bids_app.io.cells import choose
from bids_app.io.tables import write_table
from bids_app.networks.bundle import load_model
from bids_app.networks.inference import choose_device
from bids_app.settings import Contrast, ExperimentSettings
from bids_app.training.brains import load_brain, prepare
from bids_app.training.run import train
from bids_app.training.samples import Sample
from bids_app.training.selection import labelled_samples, select_samples

log = logging.getLogger(__name__)


def run_experiment(settings: ExperimentSettings) -> int:
    shared, folder = settings.training, settings.training.output_dir
    samples = [scan for scan in labelled_samples(shared) if not shared.subjects or scan.subject in shared.subjects]
    site = choose(settings.train_site, {scan.site for scan in samples}, "site")
    people = {scan.subject for scan in samples if scan.site == site}
    if not (tested := [scan for scan in samples if scan.subject not in people]):
        raise UsageError(
            f"{shared.datasets[0].labels}: the experiment needs labelled people from a site besides {site}"
        )
    groups = _groups(samples, settings.contrast) if settings.contrast else {}

    at_site = replace(
        shared, subjects=tuple(sorted(people - {scan.subject for scan in samples if scan.test})), site=site
    )
    runs = {
        tables.PLAIN: replace(at_site, recipe="paper", augmented=False),
        tables.AUGMENTED: replace(at_site, recipe="paper"),
        tables.DEFAULT: at_site,
    }
    models, load = {}, cache(load_brain)
    for name, run in runs.items():
        log.info("Training %s at site %s", name, site)
        card = train(replace(run, output_dir=folder / "models" / name), load)
        models[name] = load_model(card, choose_device(run.device))
    at_home = pd.concat([score_scan(own, load(own), models) for own in select_samples(at_site)[1]], ignore_index=True)
    load.cache_clear()
    rows = [
        score_scan(own, prepare(*own.load()), models).assign(group=groups.get(own.image))
        for own in tqdm(tested, "Testing")
    ]
    scores = pd.concat(rows, ignore_index=True)

    results = {
        "scores": scores,
        "validation": tables.summary(at_home),
        "summary": tables.summary(scores),
        "paired_tests": tables.paired_tests(scores),
        "dice_by_wm_sd": tables.dice_by_wm_sd(scores),
    }
    if settings.contrast:
        results["contrast"] = tables.contrast(scores, settings.contrast)
    for name, table in results.items():
        write_table(table, folder / f"{name}.tsv")
    plots.draw_all(scores, folder)
    log.info("The tables and plots are in %s", folder)
    return 0


def _groups(samples: list[Sample], contrast: Contrast) -> dict[Path, str | None]:
    """Each scan's level of the contrast, spelt as on the command line."""
    if not contrast.levels:
        raise UsageError("the experiment's --contrast takes a column and two of its levels")
    column = choose(contrast.term, {name for scan in samples for name in scan.cells}, "column")
    cells = [scan.cells.get(column, "") for scan in samples]
    wanted = {choose(level, set(filter(None, cells)), f"{column} level").casefold(): level for level in contrast.levels}
    return {scan.image: wanted.get(cell.casefold()) for scan, cell in zip(samples, cells, strict=True)}
