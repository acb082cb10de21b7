"""A subject's report, built from what the output folder holds."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_app.group.pipelines import Pipelines
from bids_app.group.roster import natural_order
from bids_app.io.results import read_results
from bids_app.io.status import find_prefixes
from bids_app.reports import advice, methods
from bids_app.reports.links import records_checksum, report_path, study_block
from bids_app.reports.page import write_page
from bids_app.reports.sections import Section
from bids_app.reports.side_by_side import SideBySide
from bids_app.reports.visits import Dataset, Visit
from bids_app.schema.lesions import GLIOMA, WMH
from bids_app.settings import Lesion

RECORDS: dict[Lesion | None, str] = {None: "T1w", "wmh": WMH.record, "glioma": GLIOMA.record}


def write_subject_report(
    output_dir: Path, subject: str, dataset: Dataset | None = None, others: Sequence[str] = ()
) -> None:
    """`others` are the subjects that have a page or will have, in order."""
    records, sections = records_checksum(output_dir, subject), _sections(output_dir, subject, dataset)
    kinds = {kind: [own for own in sections if own.kind == kind and own.values is not None] for kind in RECORDS}
    write_page(
        "subject.html",
        report_path(output_dir, subject),
        subject=subject,
        records=records,
        sections=sections,
        comparisons=[SideBySide(own) for own in kinds.values() if own],
        study=study_block(subject, others),
        methods=_methods(kinds),
        advice=advice,
    )


def _sections(output_dir: Path, subject: str, dataset: Dataset | None) -> list[Section]:
    """In the order of the visits. A FLAIR is listed only if a run was asked for it."""
    visits = {(scan.prefix, scan.suffix): own for scan, own in dataset.visits(subject).items()} if dataset else {}
    begun = {(prefix, kind) for kind, own in RECORDS.items() for prefix in find_prefixes(output_dir, subject, own)}
    sections = []
    for prefix, kind in begun | {(prefix, None) for prefix, suffix in visits if suffix == "T1w"}:
        visit = visits.get((prefix, "FLAIR" if kind else "T1w"), Visit())
        sections.append(Section(prefix, kind, read_results(output_dir, prefix, RECORDS[kind]), visit))
    dated = all(own.visit.years is not None for own in sections)
    sections.sort(
        key=lambda own: (dated and own.visit.years, natural_order(own.prefix.name), [*RECORDS].index(own.kind))
    )
    for section in sections:
        section.flairs.extend(own for own in sections if own.kind and own.prefix.parent == section.prefix.parent)
    return sections


def _methods(kinds: dict[Lesion | None, list[Section]]) -> methods.Methods:
    paragraphs = []
    for kind, scans in kinds.items():
        for own, pipeline, corrected in _by_pipeline(scans):
            results = [scan.results for scan in own if scan.results]
            if kind:
                paragraphs.append(methods.lesion_methods(kind, pipeline, results, corrected))
            else:
                values, meshed = pd.DataFrame([scan.values for scan in own]), sum(each.has_surfaces for each in results)
                paragraphs.append(methods.t1w_methods(pipeline, values, meshed, corrected))
        if compared := sum(scan.agreement is not None for scan in scans):
            paragraphs.append(methods.comparison_methods(compared, len(scans)))
        if scores := [scan.scores for scan in scans if scan.scores is not None]:
            paragraphs.append(methods.rater_methods(pd.concat(scores)))
    return methods.Methods(paragraphs)


def _by_pipeline(sections: list[Section]) -> list[tuple[list[Section], dict, list[str]]]:
    """Each pipeline's scans, its provenance, and the kind of each corrected mask."""
    pipelines, by_name = Pipelines(""), {own.name: own for own in sections}
    for section in sections:
        if section.results:
            pipelines.add(section.name, section.results.status)
    return [
        ([by_name[name] for name in names], pipelines.provenance[identity], pipelines.corrected[identity])
        for identity, names in pipelines.scans.items()
    ]
