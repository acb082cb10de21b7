"""The group level. Everything is computed before anything is written."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

from bids_app.errors import BidsAppError, UsageError
from bids_app.group import export, saved
from bids_app.group.analysis import Analysis, analyse
from bids_app.group.centiles import centile_table
from bids_app.group.collect import collect, collect_ratings
from bids_app.group.lesions import LesionStudy, collect_lesions
from bids_app.group.study import Study
from bids_app.group.summary import Summary, summarise
from bids_app.io.status import find_prefixes
from bids_app.runner.scratch import run_scratch
from bids_app.schema.lesions import KINDS
from bids_app.settings import AnalysisSettings, GroupSettings

log = logging.getLogger(__name__)


@dataclass
class Failures:
    """Of what earlier runs saved. One that no longer fits the study holds up nothing else."""

    messages: list[str] = field(default_factory=list)
    exit_code: int = 0

    @contextmanager
    def of(self, what: str, *, asked: bool = False) -> Iterator[None]:
        try:
            yield
        except BidsAppError as error:
            if asked:
                raise
            self.messages.append(f"{what} could not be fitted again: {error}.")
            self.exit_code = error.exit_code
            log.error("%s", self.messages[-1])


def run_group(settings: GroupSettings) -> int:
    settings = replace(settings, analysis=replace(settings.analysis, filter_file=settings.filter_file))
    if settings.analysis.name:  # the filter is then its subset, and not that of the tables or the other analyses
        settings = replace(settings, filter_file=None)
    # The matrices are small, and BLAS threads that wait for a busy CPU make them five times slower.
    with run_scratch(settings.work_dir), threadpool_limits(1):
        from bids_app.reports.group import write_group_report  # Matplotlib finds its folder on import

        studies = {kind: own for kind in KINDS if (own := collect_lesions(settings, kind))}
        lesions, wmh, failures = studies.get("glioma"), studies.get("wmh"), Failures()
        asked = settings.analysis.contrasts or settings.norms
        summary, analyses, figures = None, list[Analysis](), {}
        if asked or wmh or not lesions or find_prefixes(settings.output_dir):
            summary, analyses = _compute(settings, failures, wmh)
            figures, ratings = _write(summary, analyses, settings), summary.study.ratings
        else:
            ratings = collect_ratings(settings, (), lesions.warnings)
        studies = {kind: own.rated(ratings.ratings) for kind, own in studies.items()}
        export.export_lesions(studies.values(), settings.folder)
        for kind, study in studies.items():
            for warning in study.warnings:
                log.warning("%s: %s", kind, warning)
            if study.verdict:
                log.info("%s: %s", kind, study.verdict)
        report = write_group_report(summary, analyses, figures, list(studies.values()), ratings, settings)
        log.info("The report is %s", report)
    return failures.exit_code


def _compute(settings: GroupSettings, failures: Failures, wmh: LesionStudy | None) -> tuple[Summary, list[Analysis]]:
    asked, definitions, norms = settings.analysis, _definitions(settings, failures), settings.norms
    with failures.of("The saved norms"):
        norms = norms or saved.read_norms(settings.folder)
    named = [own.site_column for own in (asked, norms, *definitions) if own]
    sites, told = {(name or "site").strip().lower() for name in named}, set[str]()

    def tell(warnings: list[str], start: str = "") -> None:
        for warning in warnings:
            if warning not in told:
                log.warning("%s%s", start, warning)
        told.update([] if start else warnings)

    @cache
    def study_with(kept_ratings: Path | None) -> Study:
        """Ratings decide which scans give a session's lesions, so each file of them needs a study of its own."""
        study = collect(settings, sites, wmh, kept_ratings)
        tell(study.warnings)  # before the models, whose errors they may explain
        return study

    study_with(None)
    analyses = []
    for own in definitions:
        with failures.of(_saved(own.name), asked=own is asked):
            analyses.append(analyse(study_with(own.ratings), own, settings.output_dir))
    analyses.sort(key=lambda analysis: analysis.name or "")
    unnamed = next((own.design.settings for own in analyses if not own.name), AnalysisSettings())
    summary = summarise(study_with(unnamed.ratings), _overview(asked, unnamed))
    if norms:
        with failures.of("The saved norms", asked=bool(settings.norms)):
            summary.tables["centiles"], notes = centile_table(summary.study, norms)
            summary.warnings.extend(notes)
    tell(summary.warnings)
    log.info("%d of %d scans are included", summary.design.excluded.isna().sum(), len(summary.study.scans))
    for analysis in analyses:
        start = f"{analysis.name}: " if analysis.name else ""
        tell(analysis.warnings, start)
        for sentence in (analysis.sentence, *(finding.sentence for finding in analysis.findings)):
            log.info("%s%s", start, sentence)
    summary.warnings[:0] = failures.messages
    return summary, analyses


def _definitions(settings: GroupSettings, failures: Failures) -> list[AnalysisSettings]:
    """The analysis that was asked for, and then the saved ones. This run's ratings replace theirs."""
    asked = settings.analysis
    saved.analysis_folder(settings.folder, asked.name)
    found = [asked] if asked.contrasts else []
    for name in saved.saved_names(settings.folder):
        if not (asked.contrasts and name == asked.name):
            with failures.of(_saved(name)):
                own = saved.read_analysis(settings.folder, name)
                found.append(replace(own, ratings=None) if settings.ratings else own)
    return found


def _overview(asked: AnalysisSettings, unnamed: AnalysisSettings) -> AnalysisSettings:
    """What the study's own tables follow: the unnamed analysis, with this run's options for them."""
    fields = ["site_column", "harmonise_on", *([] if asked.name else ["covariates", "subjects", "sessions", "include"])]
    given = {name: value for name in fields if (value := getattr(asked, name))}
    if given and unnamed.contrasts and not asked.contrasts:
        log.warning("The saved analysis is fitted as it was saved. To change it, give its --contrast again")
    return replace(unnamed, **given)


def _write(summary: Summary, analyses: list[Analysis], settings: GroupSettings) -> dict[str | None, dict[Path, str]]:
    """Returns each analysis's figures, with their captions."""
    from bids_app.reports.paper import write_figures

    export.export(summary, settings.folder)
    if settings.norms:
        saved.save(settings.norms, settings.folder / saved.NORMS)
    if settings.analysis.contrasts:
        _define(replace(settings.analysis, ratings=settings.ratings), settings.folder)
    figures, fitted = {}, {analysis.name: analysis for analysis in analyses}
    earlier = sorted(path.parent.name for path in settings.folder.glob(f"*/{export.MODEL_TEXT}"))  # some were dropped
    for name in dict.fromkeys([None, *saved.saved_names(settings.folder), *earlier]):
        folder, written = settings.folder / (name or ""), []
        if name in fitted:
            figures[name] = write_figures(fitted[name], folder / "figures")
            written = [*export.export_analysis(fitted[name], folder), *figures[name]]
        export.set_aside(folder, export.analysis_files(folder, name, but=written))
    return figures


def _define(analysis: AnalysisSettings, group_folder: Path) -> None:
    """Another analysis of that name is set aside, with its definition."""
    folder, earlier = saved.analysis_folder(group_folder, analysis.name), None
    with suppress(OSError, UsageError):
        earlier = saved.read_analysis(group_folder, analysis.name)
    if earlier != analysis:
        definition = folder / saved.ANALYSIS
        export.set_aside(folder, [*export.analysis_files(folder, analysis.name), *[definition] * definition.exists()])
        saved.save(analysis, definition)


def _saved(name: str | None) -> str:
    return f"The saved analysis {name}" if name else "The saved unnamed analysis"
