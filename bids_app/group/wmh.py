"""White-matter lesions as measures of the study: one value a session, on a log scale."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.group.lesions import LesionStudy, column_name, flair_name
from bids_app.group.timeline import VISIT
from bids_app.io.results import has_tumour
from bids_app.schema.lesions import LOG_OFFSETS, WMH, WMH_REGIONS

SOURCES = {(region, "log_volume"): column_name(region) for region in WMH_REGIONS}
SOURCES[WMH.region, "log_count"] = "components"


@dataclass
class Session:
    """The FLAIR scans of one, by the names that they have beside T1w scans."""

    prefixes: dict[str, Path] = field(default_factory=dict)
    rows: list[dict[str, Any]] = field(default_factory=list)  # of the lesion table
    has_tumour: bool = False

    @property
    def values(self) -> dict[tuple[str, str], float]:
        """The logarithms of the scans' means."""
        return {
            key: float(np.log(np.mean(known) + LOG_OFFSETS[key[1]]))
            for key, name in SOURCES.items()
            if (known := [row[name] for row in self.rows if pd.notna(row.get(name))])
        }


def pooled_sessions(wmh: LesionStudy, ratings: dict[str, str]) -> tuple[dict[tuple, Session], list[str]]:
    """By person and session, the scans that the statistics may use; and warnings."""
    sessions, reasons = dict[tuple, Session](), dict[str, list[str]]()
    for row in wmh.tables["lesions"].to_dict("records"):
        if not (results := wmh.results.get(row["scan"])):
            continue
        name, codes = flair_name(row["scan"]), {flag.code for flag in results.status.flags}
        if ratings.get(name) == "fail" or "cut_brain" in codes:
            reasons.setdefault("only part of the brain" if "cut_brain" in codes else "a fail rating", []).append(name)
            continue
        session = sessions.setdefault(tuple(None if pd.isna(row[key]) else row[key] for key in VISIT), Session())
        session.prefixes[name] = results.prefix
        session.rows.append(row)
        session.has_tumour |= "tumour_excluded" in codes or has_tumour(results.output_dir, results.prefix)
    return sessions, [
        f"White-matter lesions are in no statistic for scans with {reason}: {', '.join(names)}."
        for reason, names in reasons.items()
    ]
