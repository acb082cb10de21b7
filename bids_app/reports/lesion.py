"""A FLAIR scan's lesions, in words and tables."""

import re

import pandas as pd

from bids_app.reports import names, tables
from bids_app.reports.tables import Table
from bids_app.schema import glossary
from bids_app.schema.lesions import WMH, WMH_DEPTHS

ALL, MOST = 0.98, 0.7  # of a tumour, on one side
SCORES = {
    "dice": "Dice",
    "jaccard": "Jaccard",
    "tpf": "True positive fraction",
    "fpf": "False positive fraction",
    "hd95": "HD95 (mm)",
    "lesion_f1": "Lesion-wise F1",
    "volume_error_ml": "Volume error (mL)",
    "abs_volume_error_ml": "Absolute volume error (mL)",
}


def describe_wmh(values: pd.Series) -> str:
    total, near, deep = (values[region, "volume_ml"] for region in (WMH.region, *WMH_DEPTHS))
    if not total:
        return "White-matter lesions: none found"
    count = names.counted(int(values[WMH.region, "components"]), "white-matter lesion")
    return f"{count} of {total:.2f} mL in all{f' ({near:.2f} periventricular, {deep:.2f} deep)' * pd.notna(near)}"


def describe_tumour(values: pd.Series, touched: pd.DataFrame | None, left_share: float | None) -> str:
    """`left_share` comes with the drawing. Without it, the regions that the tumour touches may give the side."""
    if not (volumes := values.droplevel("region"))["volume_ml"]:
        return "Tumour: none found"
    covered = pd.Series(dtype=float) if touched is None else touched.groupby("region")["lesion_ml"].max()
    left, right = (covered.filter(regex=f"^{side}-(?!.*Lobe)").sum() for side in ("Left", "Right"))
    if left_share is None and left + right:
        left_share = left / (left + right)
    words = [f"Tumour of {volumes['volume_ml']:.1f} mL{'' if left_share is None else _side(left_share)}"]
    if volumes["components"] > 1:
        words.append(f"in {volumes['components']:.0f} parts, the largest {volumes['largest_component_ml']:.1f} mL")
    if len(lobes := covered.filter(regex="^(Left|Right)-.*Lobe").sort_values(ascending=False)):
        words.append(f"touching the {names.listed([names.region(own).lower() for own in lobes.index[:3]])}")
    return ", ".join(words)


def _side(left_share: float) -> str:
    share, side = max((left_share, "left"), (1 - left_share, "right"))
    if share < MOST:
        return f" on both sides ({left_share:.0%} on the left)"
    return f" on the {side}" if share > ALL else f", mostly on the {side} ({share:.0%})"


def in_words(verdict: str) -> str:
    """With the scores' names for their codes."""
    return re.sub(rf"\b({'|'.join(SCORES)})\b", lambda found: _in_a_sentence(SCORES[found[0]]), verdict)


def _in_a_sentence(heading: str) -> str:
    name = heading.partition(" (")[0]
    return name[0].lower() + name[1:] if " " in name else name


def wmh_table(values: pd.Series) -> Table:
    volumes = values.xs("volume_ml", level="measure")
    meanings = tables.texts("Meaning", map(glossary.WMH.get, volumes.index))
    return Table([tables.region_column(volumes.index), tables.numbers("Volume (mL)", volumes, 2), meanings])


def touched_table(table: pd.DataFrame | None) -> Table | None:
    if table is None or table.empty:
        return None
    headings = {"region": "Region", "t1w": "T1w scan", "lesion_ml": "Lesion (mL)", "share": "Share of the region (%)"}
    table = table.assign(share=100 * table["share"])
    return tables.from_frame(table if table["t1w"].nunique() > 1 else table.drop(columns="t1w"), headings)


def rater_table(scores: pd.DataFrame) -> Table:
    headings = SCORES | {"sensitivity": "Sensitivity", "specificity": "Specificity"}
    decimals = {"hd95": 1, "volume_error_ml": 2, "specificity": 5}
    shown = [name for name in headings if name in scores and name != "abs_volume_error_ml"]
    columns = [tables.numbers(headings[name], scores[name], decimals.get(name, 3)) for name in shown]
    return Table([tables.texts("Rater", scores["rater"]), *columns])
