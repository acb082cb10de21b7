"""An analysis's results as the group page shows them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_app.group.analysis import Analysis, Finding
from bids_app.reports import names, tables
from bids_app.reports.page import data_uri
from bids_app.reports.tables import Column, Table
from bids_app.stats.contrasts import ALPHA
from bids_app.stats.model import YEARS, Effect

MAX_MEANS = 4  # columns of group means that fit on a screen
CLUSTERS = {
    "region": "Peak",
    "measure": "Measure",
    "regions": "Parcels, with their shares",
    "area_mm2": "Area (mm²)",
    "peak_cohens_d": "d at the peak",
    "peak_t": "t at the peak",
    "peak_F": "F at the peak",
    "p_fwe": "Family-wise p",
}


@dataclass(frozen=True)
class Picture:
    source: str
    caption: str
    is_map: bool


@dataclass(frozen=True)
class Result:
    """Of one contrast."""

    finding: Finding
    pictures: list[Picture]
    table: Table
    clusters: Table | None


def results_of(analysis: Analysis, figures: dict[Path, str]) -> list[Result]:
    """`figures` are the analysis's files, with their captions. The last contrast gets those that belong to none."""
    found, left = [], dict(figures)
    for effect, finding in zip(analysis.model.effects, analysis.findings, strict=True):
        last = finding is analysis.findings[-1]
        paths = sorted((own for own in left if last or own.name.startswith(f"{finding.stem}_")), key=_is_chart)
        pictures = [Picture(_embedded(path), left.pop(path), not _is_chart(path)) for path in paths]
        found.append(Result(finding, pictures, _effects(analysis, effect, finding), _clusters(analysis, finding)))
    return found


def _effects(analysis: Analysis, effect: Effect, finding: Finding) -> Table:
    """The clearest first."""
    rows, size = finding.table.sort_values("p"), finding.effect_size
    columns = [tables.region_column(rows["region"]), tables.measure_column(rows["measure"])]
    for level, means in _means(analysis, effect, rows).items():
        columns.append(Column(level, list(map(tables.measured, means, rows["measure"])), group="Mean, not adjusted"))
    if size == "partial_eta2":
        columns += [tables.numbers("F", rows["F"], 1), tables.numbers(finding.scale, rows[size], 3)]
    else:
        per = [
            " a year" if name == YEARS else f" a unit of {name}" for name in effect.columns if name not in effect.groups
        ]
        group = f"Adjusted {'difference' if effect.groups else 'change'}{''.join(per)}"
        columns += _with_interval(rows, ["estimate", "ci_low", "ci_high"], group, None)
        if size == "cohens_d":
            columns += _with_interval(rows, [size, f"{size}_low", f"{size}_high"], finding.scale, 2)
        else:
            columns.append(tables.numbers(finding.scale, rows[size], 2, signed=True))
    columns.append(Column("Corrected p", list(map(tables.p_value, rows["p_fdr"]))))
    columns.append(tables.numbers("People", rows["n_people"]))
    return Table(columns, list(rows["region"]), strong=list(rows["p_fdr"] < ALPHA))


def _means(analysis: Analysis, effect: Effect, rows: pd.DataFrame) -> dict[str, pd.Series]:
    """By level, where groups are compared. Each person counts once."""
    if len(effect.groups) != 1:
        return {}
    [(column, levels)] = effect.groups.items()
    if "mean_a" in rows and rows["mean_a"].notna().any():
        return dict(zip(levels, (rows["mean_a"], rows["mean_b"]), strict=True))
    model, keys = analysis.model, pd.MultiIndex.from_frame(rows[["region", "measure"]])
    people = analysis.values.groupby([model.variables[column], model.visits["person"]], observed=True).mean()
    means = people.groupby(level=0, observed=True).mean()
    return {level: means.loc[level].reindex(keys) for level in levels} if len(levels) <= MAX_MEANS else {}


def _with_interval(rows: pd.DataFrame, columns: list[str], group: str, decimals: int | None) -> list[Column]:
    """By default, the decimals give the interval's width two digits."""
    estimates, intervals = [], []
    for estimate, low, high in rows[columns].to_numpy(float):
        digits = decimals or (max(1 - int(f"{high - low:e}".partition("e")[2]), 0) if high > low else 0)
        estimates.append(tables.number(estimate, digits, signed=True))
        intervals.append("n/a" if pd.isna(low) else f"{tables.number(low, digits)} to {tables.number(high, digits)}")
    return [Column("Estimate", estimates, group=group), Column("95% interval", intervals, group=group)]


def _clusters(analysis: Analysis, finding: Finding) -> Table | None:
    if (table := analysis.tables.get("clusters")) is None or (own := table[table["contrast"] == finding.title]).empty:
        return None
    own = own.assign(regions=own["regions"].map(names.plain), measure=own["measure"].str.title())
    return tables.from_frame(own.rename(columns={"peak_region": "region"}), CLUSTERS)


def _is_chart(path: Path) -> bool:
    return path.suffix == ".svg"


def _embedded(path: Path) -> str:
    return data_uri(path.read_bytes(), "image/svg+xml" if _is_chart(path) else "image/png")
