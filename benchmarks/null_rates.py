"""False positives of the group statistics in simulations without an effect, and the calibration of the norms.

Usage: python benchmarks/null_rates.py
"""

import json
from functools import cache

import numpy as np
import pandas as pd
from harness import DATA, record

from bids_app.group.fsaverage import load_mesh, load_parcels
from bids_app.stats.contrasts import contrast_table
from bids_app.stats.mesh import Mesh, smooth
from bids_app.stats.model import Effect, Model
from bids_app.stats.norms import normative_scores
from bids_app.stats.permutation import draw_shuffles
from bids_app.stats.terms import parse_terms
from bids_app.stats.vertexwise import vertex_effects

SITES = 12
PAIR, ALL = ("AD", "CN"), ("AD", "MCI", "CN")
CROSS_SECTIONAL = "dx + age + I(age**2) + sex + site", {"dx": [PAIR], " dx": [ALL], "age": [()]}
LONGITUDINAL = (
    "dx * years + age + I(age**2) + sex + site",
    {"dx": [PAIR], " dx": [ALL], "years": [()], "dx:years": [PAIR, ()], " dx:years": [ALL, ()]},
)


def simulate_visits(rng: np.random.Generator, people: int, visits: int) -> pd.DataFrame:
    """AD is 10 to 70% of each site, and older. After each visit, 30% of AD and 12% of the others drop out."""
    site = rng.integers(SITES, size=people)
    ill = rng.random(people) < np.linspace(0.1, 0.7, SITES)[site]
    table = pd.DataFrame({"person": np.arange(people), "site": site.astype(str), "sex": rng.choice(["F", "M"], people)})
    table["dx"] = np.where(ill, "AD", rng.choice(["MCI", "CN"], people))
    table["age"] = rng.uniform(55, 85, people) + 4 * ill
    table = table.loc[table.index.repeat(np.minimum(rng.geometric(np.where(ill, 0.3, 0.12)), visits))]
    visit = table.groupby("person").cumcount().to_numpy()
    years = visit + (visit > 0) * rng.uniform(-0.25, 0.25, len(table))
    return table.assign(years=years, icv=np.nan).reset_index(drop=True)


def simulate_values(rng: np.random.Generator, visits: pd.DataFrame, outcomes: int, ad_spread: float = 1) -> np.ndarray:
    """Sites differ in level, and people in level and slope. AD's slopes may vary more than the others'."""
    person, site = visits["person"].to_numpy(), visits["site"].astype(int).to_numpy()
    level, slope = rng.normal(size=(2, person.max() + 1, outcomes))[:, person]
    change = visits["years"].to_numpy() * np.where(visits["dx"] == "AD", ad_spread, 1)
    values = 2.5 + rng.normal(0, 0.1, (SITES, outcomes))[site] + rng.normal(0, 0.02, (len(visits), outcomes))
    return values + 0.1 * level + 0.02 * (0.3 * level + slope) * change[:, None]


def build_model(visits: pd.DataFrame, formula: str, contrasts: dict[str, list[tuple[str, ...]]]) -> Model:
    terms = parse_terms(formula, str)
    effects = [Effect(parse_terms(term, str)[0], tuple(levels)) for term, levels in contrasts.items()]
    columns = list({name for term in terms for factor in term for name in factor.columns})
    return Model(terms, effects, visits[columns], visits)


def as_regions(values: np.ndarray, measure: str = "thickness") -> pd.DataFrame:
    keys = pd.MultiIndex.from_product([map(str, range(values.shape[1])), [measure]], names=["region", "measure"])
    return pd.DataFrame(values, columns=keys)


def regional_rates(studies: int, regions: int, people: int, visits: int, ad_spread: float = 1) -> pd.DataFrame:
    """The share of p values under 0.05, for each contrast."""
    rng, tables = np.random.default_rng(0), []
    for _ in range(studies):
        study = simulate_visits(rng, people, visits)
        model = build_model(study, *(LONGITUDINAL if visits > 1 else CROSS_SECTIONAL))
        tables.append(contrast_table(as_regions(simulate_values(rng, study, regions, ad_spread)), model))
    p = pd.concat(tables).set_index("contrast")[["p", "p_unadjusted"]]
    return (p < 0.05).where(p.notna()).astype(float).groupby("contrast", sort=False).mean()


@cache
def piece_of_cortex(parcels: tuple[int, ...]) -> tuple[Mesh, np.ndarray]:
    mesh, kept = load_mesh("white_matter"), np.isin(load_parcels(), parcels)
    faces = mesh.faces[kept[mesh.faces].all(axis=1)]
    vertices, faces = np.unique(faces, return_inverse=True)
    return Mesh(mesh.points[vertices], faces.reshape(-1, 3)), load_parcels()[vertices]


def family_wise_rates(studies: int, people: int, visits: int, parcels: tuple[int, ...]) -> pd.DataFrame:
    """The share of studies with any vertex at family-wise p <= 0.05, and that of vertices at p < 0.05.

    The values are skewed, and twice as variable at the site with most AD as at that with least.
    """
    rng, (mesh, ids), rows = np.random.default_rng(0), piece_of_cortex(parcels), []
    kernel = mesh.kernel(10)
    for seed in range(studies):
        if seed % 20 == 0:
            study = simulate_visits(rng, people, visits)
            model = build_model(study, *(LONGITUDINAL if visits > 1 else CROSS_SECTIONAL))
            spread = np.linspace(1, 2, SITES)[study["site"].astype(int), None]
        skew = 0.02 * np.exp(2 * smooth(rng.normal(size=(people, len(ids))), kernel))[study["person"]]
        values = (smooth(simulate_values(rng, study, len(ids)), kernel) + skew) * spread
        shuffles = draw_shuffles(study["person"], study["site"] if visits == 1 else None, 99, seed)
        tables = vertex_effects(values, model, mesh, ids, shuffles, head_size=False)
        for effect, table in zip(model.effects, tables, strict=True):
            rows.append((str(effect), (table["p_fwe"] <= 0.05).any(), (table["p"] < 0.05).mean()))
    return pd.DataFrame(rows, columns=["contrast", "p_fwe", "p"]).groupby("contrast", sort=False).mean()


def ixi_centiles(parts: int) -> pd.DataFrame:
    """The share of IXI's parcels under the 5th centile and over the 95th, out of fold, in equal parts by age."""
    table = pd.read_csv(DATA / "tables" / "ixi_thickness.tsv", sep="\t").dropna(subset=["age", "sex"])
    values = as_regions(table.filter(regex="^.h_[a-z]+_thickness").to_numpy()).set_axis(table.index)
    variables = table[["age", "sex", "site"]].assign(icv=table["eTIV"])
    z = normative_scores(values, variables, table["participant_id"], pd.Series(True, table.index))
    shares = pd.DataFrame({"under_5": (z < -1.6449).mean(axis=1), "over_95": (z > 1.6449).mean(axis=1)})
    ages = shares.groupby(pd.qcut(table["age"], parts, precision=0))
    return ages.mean().join(ages.sem(), rsuffix="_se").rename(index=str)  # a person's parcels move together


if __name__ == "__main__":
    results = {
        "regions, 240 people, 1 visit": regional_rates(40, 500, 240, 1),
        "regions, 150 people, up to 2 visits": regional_rates(20, 150, 150, 2),
        "regions, 150 people, up to 4 visits": regional_rates(20, 150, 150, 4),
        "regions, 60 people, up to 4 visits": regional_rates(20, 150, 60, 4),
        "regions, 150 people, up to 4 visits, AD's slopes twice as variable": regional_rates(20, 150, 150, 4, 2),
        "vertices, 120 people, 1 visit": family_wise_rates(1000, 120, 1, (1025, 1005)),
        "vertices, 80 people, up to 4 visits": family_wise_rates(1000, 80, 4, (1025,)),
        "IXI centiles, by quarter": ixi_centiles(4),
        "IXI centiles, by tenth": ixi_centiles(10),
    }
    record("null_rates", {name: json.loads(own.round(4).to_json(orient="index")) for name, own in results.items()})
