"""The group level."""

import logging

from bids_app.reports.group import write_group_report
from bids_app.settings import GroupSettings
from bids_app.study.analysis import analyse
from bids_app.study.collect import collect
from bids_app.study.design import build_design
from bids_app.study.export import export

log = logging.getLogger(__name__)


def run_group(settings: GroupSettings) -> int:
    study = collect(settings)
    for warning in study.warnings:  # before the models, whose errors they may explain
        log.warning("%s", warning)
    analysis = analyse(study, build_design(study, settings))
    for warning in analysis.warnings[len(study.warnings) :]:
        log.warning("%s", warning)
    if analysis.design.contrast:
        log.info(
            "%s, adjusted for %s", analysis.design.contrast, ", ".join(analysis.design.adjusted_for()) or "nothing"
        )
    export(analysis, settings.output_dir / "group")
    report = write_group_report(analysis, settings)
    log.info("%d of %d scans are included. The report is %s", analysis.excluded.isna().sum(), len(study.scans), report)
    return 0
