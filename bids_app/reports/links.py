"""What a subject's page has from the rest of the study: its neighbours and its centiles.

They are one block near the top, which the group level replaces without drawing the page again.
"""

import logging
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from bids_app.group.roster import natural_order
from bids_app.io.atomic import atomic
from bids_app.io.checksum import checksum
from bids_app.reports.measures import NORMED, centile_key
from bids_app.reports.page import render
from bids_app.schema import outputs
from bids_app.schema.lesions import KINDS, LOG_OFFSETS
from bids_app.settings import Lesion

BLOCK = re.compile(rb"<!--study-->.*?<!--/study-->", re.DOTALL)
TOP_BYTES = 2**16


def report_path(output_dir: Path, subject: str) -> Path:
    return output_dir / f"{subject}.html"


def anchor(scan: str, kind: Lesion | None) -> str:
    """Of a T1w's section, or of a FLAIR's for one kind of lesion."""
    return f"{scan}_{KINDS[kind].record}" if kind else scan


def address(output_dir: Path, subject: str, scan: str, kind: Lesion | None) -> str | None:
    """Of that section, from the group page."""
    report = report_path(output_dir, subject)
    return f"{quote(report.name)}#{quote(anchor(scan, kind))}" if report.exists() else None


def reported_subjects(output_dir: Path, coming: Iterable[str] = ()) -> list[str]:
    """Those with a page, and those whose page is coming, in order."""
    pages = (path.stem for path in output_dir.glob("sub-*.html") if path.with_suffix("").is_dir())
    return sorted({*pages, *coming}, key=natural_order)


def records_checksum(output_dir: Path, subject: str) -> str:
    """A page has that of the records from which it was made. The files' times would not outlive a copy."""
    patterns = (f"{subject}/{folder}/*_{outputs.status('*')}" for folder in ("anat", "ses-*/anat"))
    return checksum(sorted(path for pattern in patterns for path in output_dir.glob(pattern))) or "unreadable"


def is_behind(output_dir: Path, subject: str) -> bool:
    """Whether the page is missing, or was made from other records."""
    with suppress(OSError), report_path(output_dir, subject).open("rb") as page:
        return records_checksum(output_dir, subject).encode() not in page.read(TOP_BYTES)
    return True


def study_block(subject: str, others: Sequence[str], centiles: Mapping[str, float] | None = None) -> str:
    place = others.index(subject) if subject in others else None
    before, after = ([], []) if place is None else (others[max(place - 1, 0) : place], others[place + 1 : place + 2])
    return render("study.html", before=before, after=after, centiles=centiles or {})


def link_reports(output_dir: Path, centiles: pd.DataFrame | None) -> None:
    """Bring every page's block up to date. One that is behind may have other values than those with the centiles."""
    subjects, rows = reported_subjects(output_dir), {}
    if subjects and centiles is not None:
        centiles = centiles[centiles["measure"].isin([*NORMED, *LOG_OFFSETS]) & centiles["centile"].notna()]
        rows = centiles.groupby("participant_id", observed=True).indices
    for subject in subjects:
        own = {}
        if centiles is not None and subject in rows:
            cells = centiles.iloc[rows[subject]][["scan", "region", "measure", "centile"]].to_numpy()
            own = {centile_key(*key): round(centile, 1) for *key, centile in cells}
        try:
            if not is_behind(output_dir, subject):
                _replace_block(report_path(output_dir, subject), study_block(subject, subjects, own).encode())
        except OSError as error:
            logging.getLogger(__name__).warning("The subjects' pages keep their earlier links and centiles: %s", error)
            return


def _replace_block(path: Path, block: bytes) -> None:
    with path.open("rb") as page:
        top = page.read(TOP_BYTES)
        while b"<!--study-->" in top and not BLOCK.search(top) and (more := page.read(TOP_BYTES)):
            top += more
        if (found := BLOCK.search(top)) and found[0] != block:
            with atomic(path) as partial, partial.open("wb") as copy:
                copy.write(top[: found.start()] + block + top[found.end() :])
                shutil.copyfileobj(page, copy, 2**20)
