"""White-matter lesions at the group level, from simulated participant-level tables."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import statsmodels.formula.api as smf
from helpers import read_tsv
from studies import FEW, analysis_of, group, prefix_of, simulate_study, study_of, summary_of, write_scan, write_wmh

from bids_app.group.centiles import centile_table
from bids_app.io.results import read_results
from bids_app.io.status import Status, status_path, write_status
from bids_app.schema.flags import Flag
from bids_app.settings import NormSettings

TOTAL = ("WMH", "log_volume")


def study(root, people, visits=1):
    """AD doubles the load, and a year adds a fifth. Returns both folders, and the people with their first load."""
    folders = simulate_study(root, people, keys=FEW, visits=visits)
    table, rng = read_tsv(folders[0] / "participants.tsv"), np.random.default_rng(1)
    table["ml"] = np.exp(0.05 * (table["age"] - 70) + rng.normal(0.5, 0.5, people)) * (1 + (table["group"] == "AD"))
    for row in table.itertuples():
        for visit in range(visits):
            name = row.participant_id + f"_ses-{visit + 1}" * (visits > 1)
            write_wmh(folders[1], name, (row.ml + 0.1) * 1.2**visit - 0.1)
    return folders, table


@pytest.mark.parametrize("without_t1w", [3, 30])
def test_the_model_is_of_the_logarithm_with_or_without_a_t1w(tmp_path, without_t1w, caplog):
    folders, table = study(tmp_path, 30)
    for name in table["participant_id"][:without_t1w]:
        shutil.rmtree(folders[1] / name)
        write_wmh(folders[1], name, table.set_index("participant_id")["ml"][name])
    assert group(folders, "--contrast", "group", "AD", "CN", "--covariates", "age") == 0
    assert "matches no scan" not in caplog.text

    folder, expected = folders[1] / "group", smf.ols("np.log(ml + 0.1) ~ group + age + site", table).fit()
    found = read_tsv(folder / "contrast.tsv").set_index(["region", "measure"]).loc[TOTAL]
    assert (found["estimate"], found["n_people"]) == pytest.approx((-expected.params["group[T.CN]"], 30))
    assert "ln(mL + 0.1)" in (folder / "model.txt").read_text()
    assert list(read_tsv(folder / "wmh.tsv")["deep_ml"]) == pytest.approx(table["ml"] / 4, rel=1e-4)
    wide = read_tsv(folder / "morph_wide.tsv")
    assert (len(wide), wide["scan"].str.endswith("_FLAIR").sum()) == (30, without_t1w)
    assert "logarithm" in json.loads((folder / "morph_wide.json").read_text())["WMH_log_volume"]["Description"]
    assert "FLAIR" not in (folder / "freesurfer/aseg.volume.tsv").read_text()


def test_each_scan_is_left_out_for_its_own_faults_only(tmp_path):
    folders, table = study(tmp_path, 8)
    write_wmh(folders[1], "sub-002", 1, flags=[Flag("cut_brain", "Cut.")], state="flagged")
    write_wmh(folders[1], "sub-003", 1, flags=[Flag("tumour_excluded", "A tumour.")], state="flagged")
    write_scan(folders[1], "sub-004", {FEW[1]: 4000}, flags=[Flag("coarse_voxels", "Coarse.")], state="flagged")
    write_wmh(folders[1], "sub-005_run-2", table["ml"][5] + 2)
    (folders[1] / "group").mkdir()
    (folders[1] / "group/ratings.tsv").write_text("scan\trating\nsub-000\tfail\nsub-001_FLAIR\tfail\n")
    found = study_of(folders)
    loads = np.exp(found.usable[TOTAL].dropna()) - 0.1
    assert set(loads.index) == {"sub-000_FLAIR", "sub-004_FLAIR", "sub-005", "sub-006", "sub-007"}
    assert loads["sub-005"] == pytest.approx(table["ml"][5] + 1)
    assert set(found.usable[FEW[1]].dropna().index) >= {"sub-001", "sub-002", "sub-003"}
    assert sum("sub-001_FLAIR" in own or "sub-002_FLAIR" in own for own in found.warnings) == 2


def write_glioma(output, name, ml):
    (output / (table := f"{prefix_of(name)}_lesion.tsv")).write_text(
        f"region\tmeasure\tvalue\nLesion\tvolume_ml\t{ml}\n"
    )
    record = Status(f"{prefix_of(name)}_FLAIR.nii.gz", "done", {"version": "0.4.0"}, outputs=[table])
    write_status(record, status_path(output, prefix_of(name), "FLAIR"))
    return {"version": "0.4.0", "models": {"wmh": "b" * 64}, "options": {"FLAIR": record.identity}}


def test_a_scan_with_a_tumour_is_left_out_though_its_lesions_were_corrected(tmp_path):
    folders, _ = study(tmp_path, 3)
    for name, ml in (("sub-000", 30), ("sub-001", 0)):
        provenance = write_glioma(folders[1], name, ml) | {"corrected_sha256": {"lesion": "0"}}
        write_wmh(folders[1], name, 5, provenance=provenance)
    assert list(study_of(folders).usable[TOTAL].dropna().index) == ["sub-001", "sub-002"]


def test_lesions_are_flagged_once_their_tumour_is_corrected_to_none(tmp_path):
    write_wmh(tmp_path, "sub-a", 1, flags=[Flag("tumour_excluded", "A tumour.")], state="flagged")
    write_wmh(tmp_path, "sub-b", 1)
    for name, codes in (("sub-a", ["tumour_excluded", "tumour_counted"]), ("sub-b", [])):
        write_glioma(tmp_path, name, 0)
        assert [flag.code for flag in read_results(tmp_path, Path(prefix_of(name)), "WMH").status.flags] == codes


def test_change_is_a_ratio_and_no_rescan_is_made_up(tmp_path):
    tables = summary_of(study(tmp_path, 6, visits=2)[0]).tables
    change = tables["change"].query("region == 'WMH' and measure == 'log_volume'")
    assert list(change["percent_per_year"]) == pytest.approx([20] * 6, abs=0.05)
    assert "WMH" not in set(tables["rescan"]["region"])


def test_the_norms_tell_small_loads_apart(tmp_path):
    folders, table = study(tmp_path, 60)
    for name, ml in zip(table["participant_id"], table["ml"] / 10, strict=True):
        write_wmh(folders[1], name, ml)
    centiles, _ = centile_table(study_of(folders), NormSettings("group", "CN"))
    z = centiles.query("region == 'WMH' and measure == 'log_volume'").groupby("control")["z"].mean()
    assert (z[False] > 0.7, abs(z[True]) < 0.3) == (True, True)


def test_head_size_is_a_covariate_on_request(tmp_path):
    folders, _ = study(tmp_path, 20)
    plain, sized = (analysis_of(folders, "group AD CN", covariates=own) for own in ((), ("ICV",)))
    assert ("not adjusted for ICV" in plain.sentence, "not adjusted for ICV" in sized.sentence) == (True, False)
