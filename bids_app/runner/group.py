"""The group level."""

import logging

from bids_app.group.analysis import Analysis, analyse
from bids_app.group.collect import collect
from bids_app.group.design import build_design
from bids_app.group.export import export, export_lesions
from bids_app.group.lesions import collect_lesions
from bids_app.io.status import find_prefixes
from bids_app.runner.scratch import run_scratch
from bids_app.settings import GroupSettings

log = logging.getLogger(__name__)


def run_group(settings: GroupSettings) -> int:
    lesions = collect_lesions(settings)
    only_flair = lesions and not settings.contrast and not find_prefixes(settings.output_dir)
    analysis = None if only_flair else _analyse(settings)
    if analysis:
        export(analysis, settings.output_dir / "group")
        log.info("%d of %d T1w scans are included", analysis.excluded.isna().sum(), len(analysis.excluded))
    export_lesions(lesions, settings.output_dir / "group")
    for warning in lesions.warnings if lesions else ():
        log.warning("%s", warning)
    if lesions and lesions.verdict:
        log.info("%s", lesions.verdict)
    with run_scratch(settings.work_dir):
        from bids_app.reports.group import write_group_report  # Matplotlib finds its folder on import

        log.info("The report is %s", write_group_report(analysis, lesions, settings))
    return 0


def _analyse(settings: GroupSettings) -> Analysis:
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
    return analysis
