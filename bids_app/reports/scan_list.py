"""The rows of the group report's list of scans, worst first."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from bids_app.group.study import Study
from bids_app.group.summary import Summary
from bids_app.reports.page import data_uri
from bids_app.reports.subject import report_path
from bids_app.schema import outputs

EMBEDDED_THUMBNAILS = 2500  # the rest are linked, to keep the page quick
STATE_ORDER = ["failed", "killed", "started", "outdated", "flagged", "done", "missing"]


def oddness(study: Study) -> pd.Series:
    """The largest robust z score among the signs of a bad scan. Thin cortex is not one."""
    signs = study.quality.reindex(columns=["score", "cnr", "template_overlap", "asymmetry"])
    spread = 1.4826 * (signs - signs.median()).abs().median()
    z = (signs - signs.median()) / spread.where(spread > 0)
    worse = [-z["score"], -z["cnr"], -z["template_overlap"], z["asymmetry"].abs()]
    return pd.concat(worse, axis=1).max(axis=1)


def scan_list(summary: Summary, output_dir: Path) -> list[dict[str, Any]]:
    study, design = summary.study, summary.design
    table = study.scans[["participant_id", "state", "reason", "rating"]].assign(
        site=design.site,
        group=design.groups,
        oddness=oddness(study).round(1),
        score=study.quality.get("score", np.nan),
        thickness=study.mean_thickness,
        order=study.scans["state"].map(STATE_ORDER.index),
    )
    table = (
        table.sort_values(["order", "oddness"], ascending=[True, False]).drop(columns="order").round(2).reset_index()
    )
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    for rank, row in enumerate(rows):
        subject = row.pop("participant_id")
        if row["state"] == "missing":
            continue
        if (report := report_path(output_dir, subject)).exists():
            row["report"] = f"{quote(report.name)}#{quote(row['scan'])}"
        if (
            row["state"] in ("done", "flagged")
            and (
                path := output_dir / outputs.output_path(Path(subject, row["scan"]), outputs.figure("thumbnail"))
            ).exists()
        ):
            embedded = rank < EMBEDDED_THUMBNAILS
            row["thumbnail"] = (
                data_uri(path.read_bytes()) if embedded else quote(path.relative_to(output_dir).as_posix())
            )
    return rows
