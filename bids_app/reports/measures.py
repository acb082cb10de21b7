"""The tables of one T1w scan."""

import math
from collections.abc import Collection, Mapping

import pandas as pd

from bids_app.reports import names, tables
from bids_app.reports.tables import Column, Table
from bids_app.schema import glossary
from bids_app.schema.lesions import WMH_REGIONS
from bids_app.schema.limits import LIMITS

NORMED = ("volume", "thickness", "area")  # the measures whose centiles are shown


def centile_key(scan: str, region: str, measure: str) -> str:
    """White-matter lesions have one centile a session, which is of their volume's logarithm."""
    if region in WMH_REGIONS:
        scan = "_".join(part for part in scan.split("_") if part.startswith(("sub-", "ses-")))
        measure = {"volume_ml": "log_volume", "components": "log_count"}.get(measure, measure)
    return f"{scan} {region} {measure}"


def region_table(scan: str, values: pd.Series, touched: Collection[str]) -> Table:
    """`values` are by region and measure. A cell is empty where the region has no such measure."""
    regions, known = list(values.index.unique("region")), values.to_dict()
    columns = [tables.region_column(regions)]
    for measure in (own for own in names.MEASURES if own in values.index.unique("measure")):
        cells = [tables.measured(known[own, measure], measure) if (own, measure) in known else "" for own in regions]
        columns.append(Column(names.measure(measure), cells))
        if measure in NORMED:
            columns.append(Column("Centile", [centile_key(scan, own, measure) for own in regions], "centile"))
    return Table(columns, regions, dict.fromkeys(touched, "tumour"))


def freesurfer_table(agreement: pd.DataFrame) -> Table:
    """A row a region: the lowest Dice first, and then those without one by their largest relative difference."""
    wide = agreement.reindex(columns=["region", "measure", "value", "freesurfer"]).pivot(
        index="region", columns="measure"
    )
    ours, theirs = wide["value"], wide["freesurfer"]
    gaps = ((ours - theirs) / theirs.where(theirs > 0)).abs().max(axis=1)
    order = pd.DataFrame({"dice": ours.get("dice"), "gap": -gaps}).sort_values(["dice", "gap"]).index
    ours, theirs, columns = ours.loc[order], theirs.loc[order], [tables.region_column(order)]
    compared = set(zip(agreement["region"], agreement["measure"], strict=True))

    def add(heading: str, measure: str, cells: list[str], group: str) -> None:
        cells = [cell if (region, measure) in compared else "" for region, cell in zip(order, cells, strict=True)]
        columns.append(Column(heading, cells, group=group))

    for measure, heading, decimals in (("dice", "Dice", 2), ("hd95", "HD95 (mm)", 1)):
        if measure in ours:
            add(heading, measure, [tables.number(value, decimals) for value in ours[measure]], "Overlap")
    for measure in (own for own in NORMED if own in ours):
        group, pairs = names.measure(measure), list(zip(ours[measure], theirs[measure], strict=True))
        add("Here", measure, [tables.measured(own, measure) for own, _ in pairs], group)
        add("FreeSurfer", measure, [tables.measured(own, measure) for _, own in pairs], group)
        add("Difference", measure, [tables.measured(a - b, measure, signed=True) for a, b in pairs], group)
        if measure == "volume":
            add("%", measure, [tables.percent(a - b, b).removesuffix("%") for a, b in pairs], group)
    return Table(columns, list(order))


def quality_table(quality: Mapping[str, float], flagged: Collection[str]) -> Table:
    ranges = {str(name): _usual(*own) for name, own in LIMITS.items()}
    columns = [
        tables.texts("Measure", map(names.quality, quality)),
        tables.numbers("Value", quality.values()),
        tables.texts("Usual", map(ranges.get, quality)),
        tables.texts("Meaning", map(glossary.QUALITY.get, quality)),
    ]
    return Table(columns, strong=[name in flagged for name in quality])


def _usual(low: float, high: float) -> str:
    text = f"up to {high:g}" if math.isinf(low) else f"from {low:g}" if math.isinf(high) else f"{low:g} to {high:g}"
    return text.replace("-", "−")
