import numpy as np
import pandas as pd
import pytest
from helpers import needs_data, read_tsv
from null_rates import as_regions, ixi_centiles
from studies import FEW, group, simulate_study

from bids_app.stats.norms import normative_scores


def population(people, regions):
    """Skewed volumes, which grow with head size and ever faster with age, and vary more in the old."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(20, 90, people), "icv": rng.normal(1.5e6, 1.5e5, people)})
    table = table.assign(site=rng.choice(list("abcd"), people), sex=rng.choice(["F", "M"], people))
    mean = (table["age"] / 70) ** 3 + np.log(table["icv"] / 100) + 0.2 * (table["site"] == "a")
    truth = rng.normal(size=(people, regions))
    return (
        table,
        as_regions(np.exp(mean.to_numpy()[:, None] + (0.2 + table[["age"]].to_numpy() / 400) * truth), "volume"),
        truth,
    )


def test_scores_recover_the_truth_at_every_age():
    table, values, truth = population(1200, 60)
    controls = pd.Series(table.index < 600)
    z = normative_scores(values, table, table.index.to_series(), controls)
    assert z.corrwith(pd.DataFrame(truth, columns=z.columns)).min() > 0.97
    low = (z < -1.645).where(z.notna()).astype(float).mean(axis=1).groupby([controls, pd.qcut(table["age"], 3)]).mean()
    assert low.between(0.04, 0.06).all(), low


@pytest.mark.parametrize("skewed", [False, True])
def test_the_centiles_allow_for_the_error_of_a_fit_on_few_controls(skewed):
    table, values, truth = population(400, 300)
    values = values if skewed else as_regions(2.5 - 0.005 * table[["age"]].to_numpy() + 0.1 * truth)
    z = normative_scores(values, table, table.index.to_series(), pd.Series(table.index < 40)).dropna()
    assert all(0.04 < (side * z > 1.645).mean(axis=None) < 0.06 for side in (-1, 1))


def test_no_control_is_scored_by_norms_that_saw_them():
    table, values, _ = population(100, 2)
    table, values = (pd.concat([own, own.iloc[:1]], ignore_index=True) for own in (table, values))
    people, controls = pd.Series([*range(100), 0]), pd.Series([True] * 100 + [False])
    before = normative_scores(values, table, people, controls)
    values.iloc[0] *= 5
    after = normative_scores(values, table, people, controls)
    assert after.iloc[100].tolist() == pytest.approx(before.iloc[0].tolist())  # their second scan is as it was
    assert (after.iloc[0] > before.iloc[0] + 2).all()


@needs_data
def test_five_percent_of_ixi_fall_under_the_fifth_centile_at_each_end_of_its_ages():
    assert ixi_centiles(4)["under_5"].iloc[[0, -1]].between(0.04, 0.06).all()


def test_centiles_are_written_for_each_scan_within_the_controls_ages(tmp_path, caplog):
    folders = simulate_study(tmp_path, 120, keys=FEW)
    people = read_tsv(folders[0] / "participants.tsv").set_index("participant_id")
    oldest, stranger = people.index[people["group"] == "AD"][:2]
    people.loc[oldest, "age"], people.loc[stranger, "site"] = 95, "new"
    people.to_csv(folders[0] / "participants.tsv", sep="\t")
    assert group(folders, "--norms", "group", "CN") == 0
    first = (path := folders[1] / "group/centiles.tsv").read_bytes()
    table = read_tsv(path).query("region == 'Cortex'").set_index("scan")
    assert table["z"].groupby(people["group"]).mean().tolist() == pytest.approx([-1.2, 0], abs=0.35)
    assert (
        table.loc[[oldest, stranger], ["z", "centile"]].isna().all(axis=None)
        and table["z"][table["control"]].notna().all()
    )
    assert oldest in caplog.text and stranger in caplog.text
    assert group(folders) == 0
    assert path.read_bytes() == first
