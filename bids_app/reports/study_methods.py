"""The methods of a whole study."""

from collections.abc import Iterator, Sequence

from bids_app import __version__
from bids_app.group.analysis import Analysis
from bids_app.group.lesions import LesionStudy
from bids_app.group.summary import Summary
from bids_app.reports import methods
from bids_app.reports.methods import Methods, paragraph
from bids_app.reports.names import counted, listed

# Why scans are left out. Other reasons are "no" and a column.
EXCLUSIONS = {
    "missing": "not processed",
    "failed": "could not be measured",
    "killed": "processing did not finish",
    "started": "processing did not finish",
    "outdated": "withdrawn or replaced after measurement",
    "rated fail": "failed visual inspection",
    "no value for --where": "lacked a value that defines the subset",
}


def exclusion(reason: str) -> str:
    return EXCLUSIONS.get(reason, f"lacked a value for {reason[3:]}" if reason.startswith("no ") else reason)


def study_methods(summary: Summary | None, analyses: Sequence[Analysis], lesions: Sequence[LesionStudy]) -> Methods:
    paragraphs = [*_t1w(summary)] if summary else []
    for own in lesions:
        paragraphs += _lesions(own)
    if summary:
        paragraphs += [_sample(summary), *map(_analysis, analyses), _other_statistics(summary)]
    return Methods([own for own in paragraphs if own])


def _t1w(summary: Summary) -> Iterator[str]:
    study, pipelines = summary.study, summary.study.pipelines
    meshed = study.has_surfaces
    for identity, scans in pipelines.scans.items():
        values, corrected = study.values.loc[scans], pipelines.corrected[identity]
        yield methods.t1w_methods(pipelines.provenance[identity], values, int(meshed[scans].sum()), corrected)
    if compared := int(study.freesurfer.notna().any(axis=1).sum()):
        yield methods.comparison_methods(compared, int(study.values[~study.flair_only].notna().any(axis=1).sum()))


def _lesions(lesions: LesionStudy) -> Iterator[str]:
    pipelines = lesions.pipelines
    for identity, scans in pipelines.scans.items():
        results, corrected = [lesions.results[name] for name in scans], pipelines.corrected[identity]
        yield methods.lesion_methods(lesions.kind, pipelines.provenance[identity], results, corrected)
    if (scores := lesions.tables.get("rater_scores")) is not None:
        yield methods.rater_methods(scores, tested="rater_tests" in lesions.tables)
    ratings = lesions.tables["lesions"].set_index("scan")["rating"][list(lesions.results)].dropna()
    if len(ratings):
        failed = int((ratings == "fail").sum()) * (lesions.kind == "wmh")
        yield f"{_inspected(len(ratings), 'FLAIR')}{f', and the lesions of {failed:,} were left out' * bool(failed)}."


def _inspected(count: int, contrast: str) -> str:
    return f"{counted(count, f'{contrast} scan was', f'{contrast} scans were')} inspected visually"


def _sample(summary: Summary) -> str:
    study, excluded = summary.study, summary.design.excluded
    used, rated = excluded.isna(), int(study.scans.loc[~study.flair_only, "rating"].count())
    reasons = [f"{reason}: {count:,}" for reason, count in excluded.dropna().map(exclusion).value_counts().items()]
    return paragraph(
        f"The group analysis used bids_app {__version__}.",
        rated and f"{_inspected(rated, 'T1-weighted')}.",
        f"Of {counted(len(used), 'scan')}, {used.sum():,} from "
        f"{counted(study.people[used].nunique(), 'person', 'people')} {'was' if used.sum() == 1 else 'were'} included.",
        reasons and f"The others were left out ({'; '.join(reasons)}).",
        study.lesioned and "lesioned" not in study.include and "Regions that a tumour touched were left out.",
    )


def _analysis(analysis: Analysis) -> str:
    """Its own sentence, with the citations."""
    text = analysis.sentence.replace("of each measure.", "of each measure (Benjamini and Hochberg 1995).")
    if analysis.design.settings.vertexwise:
        text = text.replace("from TFCE", "from threshold-free cluster enhancement (Smith and Nichols 2009)")
        text = f"{text.removesuffix('.')} (Winkler et al. 2014)."
    tested = listed([f'"{finding.title}"' for finding in analysis.findings])
    return f"The analysis {f'{analysis.name} ' if analysis.name else ''}tested {tested}. {text}"


def _other_statistics(summary: Summary) -> str:
    design, tables = summary.design, summary.tables
    kept, fitted_on = list(design.biology.columns), " is ".join(design.settings.harmonise_on)
    pairs = {"agreement": "with FreeSurfer", "rescan": "between repeat scans"}
    compared = [words for name, words in pairs.items() if name in tables and tables[name]["icc"].notna().any()]
    return paragraph(
        summary.harmonised is not None
        and "A separate table, which no test used, was harmonised across sites with ComBat (Johnson et al. 2007; "
        f"Fortin et al. 2018){f', fitted where {fitted_on}' * bool(fitted_on)}"
        f"{f', keeping the effects of {listed(kept)}' * bool(kept)}.",
        "centiles" in tables
        and "Centiles came from norms fitted to the study's own controls, in which the mean and spread of the "
        "transformed values (Box and Cox 1964) followed a spline of age.",
        compared
        and f"Agreement {listed(compared)} was described by the intraclass correlation for absolute agreement (McGraw "
        "and Wong 1996) and by limits of agreement (Bland and Altman 1986).",
    )
