"""Longitudinal models, subsets and saved analyses, from the files of a study."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import read_tsv
from studies import FEW, ICV, THICKNESS, analysis_of, group, simulate_study, summary_of, write_scan

import bids_app
from bids_app.errors import UsageError
from bids_app.group.collect import collect
from bids_app.group.subset import select
from bids_app.group.variables import Variables
from bids_app.settings import GroupSettings

AD_CN = ("--contrast", "group", "AD", "CN")
FORMULA = "group * years + age + I(age**2) + sex"
KEYS = [("Frontal-Lobe", "thickness"), ("Cortex", "area"), ICV]  # which have no figures to draw


@pytest.fixture
def small(tmp_path):
    return simulate_study(tmp_path, 36, keys=KEYS)


@pytest.fixture
def followed(tmp_path):
    return simulate_study(tmp_path, 60, visits=3, keys=FEW)


def test_a_longitudinal_study_gives_each_contrast_and_each_persons_change(followed):
    contrasts = *AD_CN, "--contrast", "group:years", "AD", "CN", "--contrast", "years"
    assert group(followed, "--formula", FORMULA, *contrasts) == 0
    tables = bids_app.load_study(followed[1])
    table = tables["contrast"].query("region == 'Cortex'").set_index("contrast")
    assert list(table.index) == ["group: AD minus CN", "group:years: AD minus CN", "slope on years"]
    assert (table["model"] == "mixed_slope").all()
    assert ((table["estimate"] - [-0.1, -0.025, -0.0125]).abs() < 3 * table["se"]).all() and (table["p"] < 1e-3).all()
    change = tables["change"].query("region == 'Cortex'").set_index("participant_id")
    own = tables["morph_wide"].query("participant_id == 'sub-007'")
    slope, start = np.polyfit(own["years"], own["Cortex_thickness"], 1)
    assert own["years"].tolist() == pytest.approx([0, 1, 2], abs=0.01)
    assert change.loc["sub-007", ["change_per_year", "percent_per_year"]].tolist() == pytest.approx(
        [slope, 100 * slope / start]
    )
    curves = tables["trajectories"].query("region == 'Cortex' and at == 0").set_index("group")["estimate"]
    assert curves["AD"] - curves["CN"] == pytest.approx(table["estimate"].iloc[0])


def test_an_age_at_each_visit_does_not_take_the_effect_of_years(followed):
    before = analysis_of(followed, "years", formula=FORMULA).tables["contrast"]
    sessions, ages = (read_tsv(followed[0] / name) for name in ("sessions.tsv", "participants.tsv"))
    sessions["age"] = ages["age"].repeat(3).to_numpy() + np.tile([0, 1, 2], 60)
    sessions.drop(columns="acq_time").to_csv(followed[0] / "sessions.tsv", sep="\t", index=False)
    assert np.allclose(analysis_of(followed, "years", formula=FORMULA).tables["contrast"]["t"], before["t"], rtol=0.01)
    assert any("taken from age" in warning for warning in summary_of(followed).warnings)


def test_the_users_own_years_are_used(followed):
    sessions = read_tsv(followed[0] / "sessions.tsv").assign(years=np.tile([0, 0.5, 1], 60))
    before = analysis_of(followed, "group:years AD CN").tables["contrast"]["estimate"]
    sessions.to_csv(followed[0] / "sessions.tsv", sep="\t", index=False)
    assert np.allclose(analysis_of(followed, "group:years AD CN").tables["contrast"]["estimate"], 2 * before, rtol=0.02)


def test_a_head_has_one_size_and_area_is_adjusted_for_it(followed, tmp_path):
    study = collect(GroupSettings(*followed))
    assert np.allclose(study.head_size, study.values[ICV].groupby(study.people).transform("mean"))
    folders = simulate_study(tmp_path / "other", 36, keys=KEYS)
    analysis = analysis_of(folders, "age")
    frame = analysis.model.variables.assign(area=analysis.values["Cortex", "area"], icv=analysis.values[ICV])
    assert analysis.tables["contrast"]["t"][1] == pytest.approx(
        smf.ols("area ~ age + site + icv", frame).fit().tvalues["age"]
    )


def test_numbers_read_as_categories_stay_so_when_they_are_named_twice(small):
    table = read_tsv(small[0] / "participants.tsv")
    table.assign(apoe=table.index // 12).to_csv(small[0] / "participants.tsv", sep="\t", index=False)
    assert (
        analysis_of(small, "apoe", formula="C(apoe)", covariates=("apoe",)).findings[0].title == "apoe: any of 0, 1, 2"
    )


def test_a_third_group_is_in_a_formulas_model_but_not_in_a_plain_pairs(small):
    table = read_tsv(small[0] / "participants.tsv")
    table.assign(group=table["group"].mask(table.index < 9, "MCI")).to_csv(
        small[0] / "participants.tsv", sep="\t", index=False
    )
    people = [
        analysis_of(small, *contrasts, formula=formula).tables["contrast"]["n_people"][0]
        for formula, *contrasts in ((None, "group AD CN"), ("group", "group AD CN"), (None, "group AD CN", "group"))
    ]
    assert people == [27, 36, 36]


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("age >= 60", "age >= 60"),
        ("60 <= Age < 80 & sex == 'female'", "60 <= age < 80 and sex == 'F'"),
        ("not (site in ['site0', 'SITE1']) | `group` != \"AD\"", "site == 'site2' or group == 'CN'"),
        ("qc_cnr > 8 and participant_id != 'sub-001'", "qc_cnr > 8 and participant_id != 'sub-001'"),
    ],
)
def test_a_subset_is_what_it_says(small, where, query):
    study = collect(GroupSettings(*small))
    table = study.cells.astype({"age": float}).assign(qc_cnr=study.quality["cnr"], participant_id=study.people)
    assert select(where, Variables(study)).tolist() == table.eval(query).tolist()


@pytest.mark.parametrize(
    "where", ["open('made', 'w')", "age.real > 1", "age > @limit", "sex == F", "sex == 'X'", "age"]
)
def test_a_subset_holds_no_code_and_no_unknown_level(small, where):
    with pytest.raises(UsageError):
        select(where, Variables(collect(GroupSettings(*small))))


def test_analyses_lie_side_by_side_and_each_run_fits_them_all_again(small):
    folder, old = small[1] / "group", (read_tsv(small[0] / "participants.tsv")["age"] >= 65).sum()
    assert group(small, *AD_CN) == 0
    whole = {path: path.read_bytes() for path in folder.rglob("*.?sv")}
    assert group(small, "--analysis", "old", "--where", "age >= 65", *AD_CN) == 0
    assert (
        group(small, "--analysis", "few", "--contrast", "age", "--participant-label", *(f"00{n}" for n in range(9)))
        == 0
    )
    assert {path: path.read_bytes() for path in whole} == whole

    def people():
        tables = bids_app.load_study(small[1])
        return [tables[f"{name}contrast"]["n_people"][0] for name in ("", "old/", "few/")]

    assert people() == [36, old, 9]
    rated = read_tsv(folder / "old" / "sample.tsv").query("excluded.isna()")["scan"].iloc[0]
    (folder / "ratings.tsv").write_text(f"scan\trating\n{rated}\tfail\n")
    assert group(small) == 0
    assert people() == [35, old - 1, 8]
    assert "where age >= 65" in (small[1] / "group.html").read_text().replace("&gt;", ">")
    assert not (folder / "earlier").exists()
    (folder / "few" / "analysis.json").unlink()
    assert group(small) == 0
    assert "few/contrast" not in bids_app.load_study(small[1]) and any(folder.glob("few/earlier/*/contrast.tsv"))


def test_an_unnamed_subset_leaves_the_studys_tables_whole(small):
    assert group(small, "--where", "age >= 65", "--participant-label", *(f"0{n}" for n in range(10, 36)), *AD_CN) == 0
    for name in ("morph_wide.tsv", "morph_wide_combat.tsv"):
        assert read_tsv(small[1] / "group" / name)["Cortex_area"].count() == 36
    assert pd.read_csv(small[1] / "group/enigma/LandRvolumes.csv")["ICV"].count() == 36
    assert read_tsv(small[1] / "group/contrast.tsv")["n_people"][0] < 26


def test_an_analysis_that_is_replaced_is_set_aside_with_its_definition(small):
    assert group(small, *AD_CN) == 0
    before = {name: (small[1] / "group" / name).read_bytes() for name in ("contrast.tsv", "analysis.json")}
    assert group(small, "--contrast", "age") == 0
    [earlier] = small[1].glob("group/earlier/*")
    assert {name: (earlier / name).read_bytes() for name in before} == before


def test_an_analysis_keeps_its_ratings_in_a_run_that_names_none(small, tmp_path):
    (tmp_path / "mine.tsv").write_text("scan\trating\n001\tfail\n")
    assert group(small, *AD_CN, "--ratings", tmp_path / "mine.tsv") == 0
    before = {path: path.read_bytes() for path in small[1].glob("group/**/*.?sv")}
    assert group(small) == 0
    assert read_tsv(small[1] / "group/contrast.tsv")["n_people"][0] == 35
    assert [path.name for path in before if path.read_bytes() != before[path]] == []  # nor do the tables regain it


def test_a_named_analysiss_filter_is_its_own(tmp_path):
    folders = simulate_study(tmp_path, 12, visits=2, keys=KEYS)
    for session in "12":
        (path := tmp_path / f"{session}.json").write_text(json.dumps({"t1w": {"session": session}}))
        assert group(folders, "--analysis", session, "--contrast", "age", "--bids-filter-file", path) == 0
    tables = bids_app.load_study(folders[1])
    assert [set(tables[f"{name}/sample"].query("excluded.isna()")["session_id"]) for name in "12"] == [
        {"ses-1"},
        {"ses-2"},
    ]
    assert len(tables["morph_wide"]) == 24


def test_a_saved_analysis_that_no_longer_fits_is_set_aside_and_holds_up_no_other(small, caplog, monkeypatch):
    monkeypatch.chdir(small[1])
    assert group(small, "--analysis", "a", *AD_CN) == 0
    edits = {"code": {"formula": "group + I(open('made', 'w'))"}, "gone": {"covariates": ["x"]}, "odd": {"where": 3}}
    for name, edit in edits.items():
        path = shutil.copytree(small[1] / "group/a", small[1] / "group" / name) / "analysis.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    write_scan(small[1], "sub-001", {THICKNESS: 9.0}, state="failed")
    assert group(small) == 64
    for name in edits:
        assert f"The saved analysis {name} could not be fitted again" in caplog.text
        assert {own.name for own in (small[1] / "group" / name).iterdir()} == {"analysis.json", "earlier"}
    assert read_tsv(small[1] / "group/a/contrast.tsv")["n_people"][0] == 35
    assert not (small[1] / "made").exists()
