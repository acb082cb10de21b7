import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import DATA, needs_data, read_tsv
from neuroCombat import neuroCombat
from scipy import stats
from statsmodels.stats.multitest import multipletests
from studies import FEW, HIPPOCAMPUS, PROVENANCE, THICKNESS, analysis_of, group, simulate_study, summary_of, write_scan

AD_CN = ("--contrast", "group", "AD", "CN")


def edit_participants(bids, **columns):
    read_tsv(bids / "participants.tsv").assign(**columns).to_csv(bids / "participants.tsv", sep="\t", index=False)


@pytest.fixture
def small(tmp_path):
    return simulate_study(tmp_path, 36, keys=FEW)


@pytest.fixture(scope="module")
def ixi(tmp_path_factory):
    root, table = tmp_path_factory.mktemp("ixi"), read_tsv(DATA / "tables" / "ixi_thickness.tsv")
    table[["participant_id", "age", "sex", "site"]].to_csv(root / "participants.tsv", sep="\t", index=False)
    regions = {
        name: f"ctx-{name[:2]}-{name[3:-10]}" for name in table if name.endswith("_thickness") and "Mean" not in name
    }
    for _, row in table.iterrows():
        write_scan(
            root / "out", row["participant_id"], {(region, "thickness"): row[name] for name, region in regions.items()}
        )
    return (root, root / "out"), table, regions


@needs_data
def test_ixi_thins_with_age_as_statsmodels_finds(ixi):
    folders, table, regions = ixi
    ours = analysis_of(folders, "age", covariates=("sex",)).tables["contrast"]
    fits = [smf.ols(f"{name} ~ age + sex + C(site)", table).fit() for name in regions]
    assert np.allclose(ours["estimate"], [fit.params["age"] for fit in fits])
    assert np.allclose(ours["ci_low"], [fit.conf_int().loc["age", 0] for fit in fits])
    assert np.allclose(ours["p_fdr"], multipletests([fit.pvalues["age"] for fit in fits], method="fdr_bh")[1], atol=0)
    assert np.allclose(
        ours["p_unadjusted"], [stats.pearsonr(table["age"], table[name]).pvalue for name in regions], atol=0
    )
    assert ((ours["estimate"] < 0) & (ours["p_fdr"] < 0.05)).mean() > 0.9


@needs_data
def test_ixi_t_test_and_combat_equal_their_references(ixi):
    folders, table, regions = ixi
    analysis, summary = (run(folders, "sex F M", covariates=("age",)) for run in (analysis_of, summary_of))
    a, b = (table.loc[table["sex"] == sex, list(regions)] for sex in "FM")
    ours, theirs = analysis.tables["contrast"], stats.ttest_ind(a, b)
    assert np.allclose(ours["t_unadjusted"], theirs.statistic)
    assert np.allclose(ours["p_unadjusted"], theirs.pvalue)
    assert np.allclose(ours["cohens_d_unadjusted"], theirs.statistic * np.sqrt(1 / len(a) + 1 / len(b)))
    reference = neuroCombat(table[list(regions)].T, table[["site", "age", "sex"]], "site", ["sex"], ["age"])["data"].T
    assert np.allclose(summary.harmonised.loc[table["participant_id"]], reference, atol=1e-4)


def test_the_adjusted_answer_leads_when_diagnosis_is_unbalanced_over_sites(tmp_path, caplog):
    folders = simulate_study(tmp_path, 120, keys=[(f"region{number}", "thickness") for number in range(40)])
    edit_participants(folders[0], dx=lambda t: np.where((t["site"] != "site0") ^ (t.index % 7 == 0), "AD", "CN"))
    assert group(folders, "--contrast", "dx", "AD", "CN", "--covariates", "group", "age") == 0
    table = read_tsv(folders[1] / "group" / "contrast.tsv")
    assert (table["p_fdr"] < 0.05).sum() == 0 and (table["p_unadjusted"] < 0.05).sum() > 10
    assert abs(table["cohens_d"].mean()) < 0.1 < 0.3 < table["cohens_d_unadjusted"].mean()
    assert list(table).index("p") < list(table).index("p_unadjusted")
    assert "After adjustment, 0 of 40" in caplog.text


def test_volumes_are_adjusted_for_icv_and_site(small):
    assert group(small, *AD_CN, "--covariates", "Age", "sex") == 0
    wide = read_tsv(small[1] / "group" / "morph_wide.tsv").assign(ad=lambda table: 1.0 * (table["group"] == "AD"))
    ours = read_tsv(small[1] / "group" / "contrast.tsv").set_index(["region", "measure"])
    for key, formula in {HIPPOCAMPUS: "Q('Left-Hippocampus_volume') ~ ICV +", THICKNESS: "Cortex_thickness ~"}.items():
        theirs = smf.ols(f"{formula} ad + age + sex + site", wide).fit()
        assert ours.loc[key, "t"] == pytest.approx(theirs.tvalues["ad"], rel=1e-5)
    for table in (small[1] / "group").glob("*.tsv"):
        described = json.loads(table.with_suffix(".json").read_text())
        assert list(described) == list(read_tsv(table))
        assert {name for name, entry in described.items() if "dataset's" in entry["Description"]} <= {
            "site",
            "group",
            "age",
            "sex",
        }


def test_failed_missing_and_rated_scans_keep_their_rows_and_reasons(small, caplog):
    bids, output = small
    write_scan(output, "sub-000", {THICKNESS: 9.0}, state="failed", error="the file is empty")
    write_scan(output, "sub-001", {}).write_text("region\tmeasure\tvalue\nCortex\tthick")
    write_scan(output, "sub-stranger", {THICKNESS: 2.5})
    with (bids / "participants.tsv").open("a") as file:
        file.write("sub-absent\tsite0\tAD\t70\tF\n")
    (output / "group").mkdir()
    (output / "group" / "ratings.tsv").write_text("scan\trating\nsub-002\tFail\nsub-003\tdoubt\n")
    assert group(small, *AD_CN) == 0
    wide = read_tsv(output / "group" / "morph_wide.tsv").set_index("scan")
    assert wide["excluded"].dropna().to_dict() == {
        "sub-000": "failed",
        "sub-001": "failed",
        "sub-002": "rated fail",
        "sub-absent": "missing",
        "sub-stranger": "no group",
    }
    assert wide.loc["sub-000", "reason"] == "the file is empty"
    assert wide.loc[["sub-000", "sub-001", "sub-absent"], "Cortex_thickness"].isna().all()
    assert (read_tsv(output / "group" / "contrast.tsv")["n_people"] == 33).all()
    assert "sub-stranger has no row" in caplog.text
    assert "line 38: sub-absent matches no scan" in caplog.text
    long = read_tsv(output / "group" / "morph_long.tsv").query("region == 'Cortex'").set_index("scan")
    assert long["value"].equals(wide["Cortex_thickness"])


def test_freesurfer_and_enigma_layouts(tmp_path):
    folders = simulate_study(tmp_path, 4)
    assert group(folders) == 0
    folder = folders[1] / "group"
    wide = read_tsv(folder / "morph_wide.tsv")
    thickness = pd.read_csv(folder / "enigma" / "CorticalMeasuresENIGMA_ThickAvg.csv")
    assert list(thickness)[:2] == ["SubjID", "L_bankssts_thickavg"]
    assert list(thickness)[68:] == ["R_insula_thickavg", "LThickness", "RThickness", "LSurfArea", "RSurfArea", "ICV"]
    assert thickness["R_cuneus_thickavg"].equals(wide["ctx-rh-cuneus_thickness"])
    area = pd.read_csv(folder / "enigma" / "CorticalMeasuresENIGMA_SurfAvg.csv")
    assert list(area) == [name.replace("thickavg", "surfavg") for name in thickness]
    assert area["L_insula_surfavg"].equals(wide["ctx-lh-insula_area"])
    assert thickness["RSurfArea"].equals(wide["Right-Cerebral-Cortex_area"])
    aparc = read_tsv(folder / "freesurfer" / "rh.aparc.area.tsv")
    assert list(aparc)[-3:] == ["rh_WhiteSurfArea_area", "BrainSegVolNotVent", "eTIV"]
    assert aparc["rh_cuneus_area"].equals(wide["ctx-rh-cuneus_area"])
    assert read_tsv(folder / "freesurfer" / "aseg.volume.tsv")["BrainSegVol"].equals(wide["BrainSegVol_volume"])
    volumes = pd.read_csv(folder / "enigma" / "LandRvolumes.csv")
    assert list(volumes)[:4] == ["SubjID", "LLatVent", "RLatVent", "Lthal"]
    assert volumes["Rhippo"].equals(wide["Right-Hippocampus_volume"])
    aparc = read_tsv(folder / "freesurfer" / "lh.aparc.thickness.tsv")
    assert aparc["lh.aparc.thickness"].equals(wide["scan"])
    assert aparc["lh_MeanThickness_thickness"].equals(wide["Left-Cerebral-Cortex_thickness"])
    assert read_tsv(folder / "freesurfer" / "aseg.volume.tsv")["EstimatedTotalIntraCranialVol"].equals(wide["ICV"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--contrast", "gruop", "AD", "CN"), "no column 'gruop'. There are: ICV, age, by_site, copy, group"),
        (("--contrast", "group", "AD", "HC"), "no group level 'HC'. There are: AD, CN"),
        (("--formula", "age + sex", *AD_CN), "group is not in the formula"),
        (("--formula", "group + age", "--contrast", "group:age"), "group:age is not in the formula"),
        (("--formula", "group + age**2", *AD_CN), "write a power as I(age**2)"),
        (("--formula", "y ~ group", *AD_CN), "right-hand side alone"),
        (("--formula", "group + (1|site)", *AD_CN), "formula"),
        (("--formula", "group + log(age - 70)", *AD_CN), "log(age - 70) is not a finite number"),
        (("--formula", "group + I(sex**2)", *AD_CN), "computes with sex"),
        (("--where", "group == 'AD'", *AD_CN), "group does not have both AD and CN"),
        (("--where", "group == 'ad '", "--analysis", "../up", "--contrast", "age"), "cannot name an analysis"),
        (("--where", "age >= 60"), "--where needs a --contrast"),
        (("--fwhm", "5", *AD_CN), "are for --vertexwise"),
        (("--norms", "site", "site0"), "needs 20 controls"),
        (("--site-column", "centre"), "no column 'centre'"),
        (("--contrast", "by_site", "yes", "no"), "by_site and site are confounded"),
        ((*AD_CN, "--covariates", "copy"), "group and copy are confounded"),
    ],
)
def test_a_model_that_cannot_be_fitted_stops_and_writes_nothing(small, caplog, options, message):
    edit_participants(
        small[0], by_site=lambda t: np.where(t["site"] == "site0", "yes", "no"), copy=lambda t: t["group"]
    )
    assert group(small, *options) == 64
    assert message in caplog.text
    assert not (small[1] / "group").exists()


def test_results_of_different_models_are_not_pooled_silently(small, caplog):
    write_scan(small[1], "sub-005", {THICKNESS: 2.5}, provenance=PROVENANCE | {"models": {"anatomy": "b" * 64}})
    assert group(small) == 64
    assert "1 like sub-005" in caplog.text
    assert group(small, "--allow-mixed-versions") == 0


def test_combat_fitted_on_controls_removes_site_and_keeps_the_disease(tmp_path):
    keys = [(f"region{number}", "thickness") for number in range(10)]
    folders = simulate_study(tmp_path, 240, keys=keys)
    options = {"covariates": ("age",), "harmonise_on": ("group", "cn")}
    analysis = summary_of(folders, "group AD CN", **options)
    shares, means = analysis.tables["site_variance"], analysis.harmonised.groupby(analysis.design.groups).mean()
    assert shares["raw"].mean() > 0.2 > 0.03 > shares["harmonised"].mean()
    assert (means.loc["AD"] - means.loc["CN"]).mean() == pytest.approx(-0.1, abs=0.02)
    patient, controls = analysis.design.groups.eq("AD").idxmax(), analysis.design.groups == "CN"
    write_scan(folders[1], patient, dict.fromkeys(keys, 9.0))
    assert np.allclose(
        summary_of(folders, "group AD CN", **options).harmonised[controls], analysis.harmonised[controls]
    )


def test_repeat_visits_count_people_and_give_rescan_error(tmp_path):
    folders = simulate_study(tmp_path, 60, visits=2, keys=FEW)
    row, rescan = (
        analysis_of(folders, "group AD CN").tables["contrast"].iloc[0],
        summary_of(folders).tables["rescan"].iloc[0],
    )
    assert (row["model"], row["n_a"] + row["n_b"], row["n_people"], row["n_visits"], row["df"]) == (
        "mixed",
        60,
        60,
        120,
        56,
    )
    assert (rescan["interval"], rescan["n"]) == ("next session", 60)
    assert rescan["mean_abs_percent"] == pytest.approx(1.13, abs=0.3)  # of two visits with 1% noise each
    assert rescan["icc"] > 0.9


def test_agreement_with_freesurfer_by_site_and_group(small):
    for path in small[1].glob("*/anat/*_morph.tsv"):
        value = read_tsv(path)["value"][0]
        rows = f"Cortex\tthickness\t{value}\t{value + 0.1}\t-0.1\nCortex\tdice\t0.9\tn/a\tn/a\n"
        path.with_name(path.name.replace("morph", "desc-freesurfer_agreement")).write_text(
            "region\tmeasure\tvalue\tfreesurfer\tdifference\n" + rows
        )
    assert group(small, *AD_CN) == 0
    table = read_tsv(small[1] / "group" / "agreement.tsv")
    thickness = table.query("measure == 'thickness'")
    assert thickness["level"].tolist() == ["all", "site0", "site1", "site2", "AD", "CN"]
    assert np.allclose(thickness[["r", "bias"]], [1, -0.1])
    assert (thickness["icc"] < 0.95).all()
    assert np.allclose(table.query("measure == 'dice'")["mean"], 0.9)


def test_runs_are_one_visit_and_the_first_visit_is_the_earliest(tmp_path):
    (tmp_path / "participants.tsv").write_text("participant_id\n" + "".join(f"sub-{n}\n" for n in range(6)))
    for number in range(6):
        rows = f"ses-m12\t2021-01-01\tAD\nses-sc\t2020-01-01\t{'CN' if number < 4 else 'AD'}\n"
        (tmp_path / f"sub-{number}").mkdir()
        (tmp_path / f"sub-{number}/sub-{number}_sessions.tsv").write_text("session_id\tacq_time\tgroup\n" + rows)
        for place, name in enumerate(["ses-sc_run-1", "ses-sc_run-2", "ses-m12"]):
            write_scan(tmp_path / "out", f"sub-{number}_{name}", {THICKNESS: 2 + np.sin(3 * number + place) / 10})
    analysis = analysis_of((tmp_path, tmp_path / "out"), "group AD CN")
    assert analysis.tables["contrast"].loc[0, ["n_a", "n_b", "n_visits"]].tolist() == [2, 4, 12]
    assert any("4 people change group" in warning for warning in analysis.warnings)
