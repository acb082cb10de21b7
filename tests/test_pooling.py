"""Only like is pooled, and only what exists."""

import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import make_dataset, read_tsv
from studies import (
    FEW,
    HIPPOCAMPUS,
    PROVENANCE,
    THICKNESS,
    analysis_of,
    group,
    prefix_of,
    simulate_study,
    summary_of,
    write_scan,
)

from bids_app.errors import InvalidDatasetError
from bids_app.group.analysis import analyse
from bids_app.group.cautions import study_cautions
from bids_app.group.collect import collect
from bids_app.io.checksum import checksum
from bids_app.schema.flags import Flag
from bids_app.settings import AnalysisSettings, Contrast, GroupSettings


@pytest.fixture
def folders(tmp_path):
    return tmp_path / "bids", tmp_path / "out"


def measure(folders, name, thickness=2.5, voxel_mm=1, **record):
    """Gives the dataset a small scan, and the output folder its results."""
    image = nib.Nifti1Image(np.full((32, 32, 32), thickness, np.float32), np.diag([1, 1, voxel_mm, 1]))
    path = make_dataset(folders[0], {(file := f"{prefix_of(name)}_T1w.nii.gz"): image}) / file
    write_scan(
        folders[1], name, {THICKNESS: thickness}, provenance=PROVENANCE | {"source_sha256": checksum([path])}, **record
    )
    return path


def left_out(folders, **options):
    summary = summary_of(folders, **options)
    reasons = summary.design.excluded.dropna().to_dict()
    assert all(name in " ".join(summary.warnings) for name in reasons)
    return reasons


def test_results_of_scans_that_were_deleted_moved_or_replaced_are_left_out_and_named(folders):
    paths = {name: measure(folders, name) for name in ("sub-1_run-1", "sub-1_run-2", "sub-2", "sub-3", "sub-4")}
    paths["sub-1_run-2"].unlink()
    paths["sub-2"].unlink()
    measure(folders, "sub-2_ses-1")
    paths["sub-3"].write_bytes(paths["sub-3"].read_bytes() + b"\0")
    paths["sub-4"].write_bytes(paths["sub-4"].read_bytes())  # as a copy would be
    assert left_out(folders) == dict.fromkeys(["sub-1_run-2", "sub-2", "sub-3"], "outdated")
    study = collect(GroupSettings(*folders))
    assert (study.values[THICKNESS].count(), study.scans.loc["sub-2_ses-1", "years"]) == (3, 0)


def test_results_stand_when_scans_are_not_fetched_or_the_dataset_has_none(folders):
    link, pointer, whole = (measure(folders, f"sub-{number}") for number in range(3))
    link.unlink()
    link.symlink_to("../../.git/annex/objects/absent")
    pointer.write_text("/annex/objects/SHA256E-s1--0.nii.gz\n")
    assert left_out(folders) == {}
    for path in (link, pointer, whole):
        path.unlink()
    assert left_out(folders) == {}


def test_enhanced_and_coarse_scans_are_left_out_only_beside_others(folders):
    measure(folders, "sub-1_ce-gad")
    measure(folders, "sub-2_ce-gad")
    assert left_out(folders) == {}
    measure(folders, "sub-1").with_name("sub-1_T1w.json").write_text(json.dumps({"Manufacturer": "GE"}))
    measure(folders, "sub-3", voxel_mm=3)
    measure(folders, "sub-4", flags=[Flag("coarse_voxels", "")], state="flagged").write_text("/annex/objects/x")
    coarse = dict.fromkeys(["sub-3", "sub-4"], "coarse voxels")
    assert left_out(folders) == dict.fromkeys(["sub-1_ce-gad", "sub-2_ce-gad"], "contrast agent") | coarse
    assert left_out(folders, include=("enhanced",)) == coarse
    assert group(folders) == 0
    wide = read_tsv(folders[1] / "group/morph_wide.tsv").set_index("scan")
    assert (wide.loc["sub-3", "voxel_mm"], wide.loc["sub-1", "scanner"], wide["Cortex_thickness"].count()) == (
        3,
        "GE",
        5,
    )
    assert not (folders[1] / "group/rescan.tsv").exists()


@pytest.mark.parametrize("plain", ["none", "preGad"])
def test_a_scan_named_as_without_an_agent_is_not_enhanced(folders, plain):
    measure(folders, f"sub-1_ce-{plain}")
    measure(folders, "sub-1_ce-post")
    assert left_out(folders) == {"sub-1_ce-post": "contrast agent"}


def test_regions_that_a_tumour_touches_are_left_out_and_counted(tmp_path):
    folders = simulate_study(tmp_path, 30, keys=[*FEW, ("BrainSegVol", "volume")])
    study = replace(
        collect(GroupSettings(*folders)), lesioned={name: [HIPPOCAMPUS[0]] for name in ("sub-001", "sub-002")}
    )
    settings = AnalysisSettings(contrasts=(Contrast("age"),))
    table = analyse(study, settings, folders[1]).tables["contrast"]
    assert (table["n_people"].tolist(), table["n_lesioned"].tolist()) == ([30, 28, 30, 28], [0, 2, 0, 2])
    assert set(analyse(study, replace(settings, include=("lesioned",)), folders[1]).tables["contrast"]["n_people"]) == {
        30
    }


def test_echoes_and_reconstructions_are_one_acquisition(folders):
    for name in ("sub-1_echo-1", "sub-1_echo-2", "sub-2_rec-norm", "sub-2_rec-orig"):
        measure(folders, name)
    assert "rescan" not in summary_of(folders).tables
    for name, thickness in {"sub-3_run-1_echo-1": 2.0, "sub-3_run-1_echo-2": 2.2, "sub-3_run-2_echo-1": 2.5}.items():
        measure(folders, name, thickness)
    summary = summary_of(folders)
    assert summary.tables["rescan"].loc[0, ["n", "bias"]].tolist() == pytest.approx([1, 0.5])
    assert summary.study.by_visit(summary.study.values).iloc[-1, 0] == pytest.approx(2.3)


@pytest.mark.parametrize("table", ["session's scans", "subject's scans", "sessions"])
def test_visits_are_in_the_order_of_their_dates(folders, table):
    def date(first):
        times = {"ses-z": first, "ses-a": "04/02/2021"}
        for session, time in times.items():
            if table == "session's scans":
                path = folders[0] / f"sub-1/{session}/sub-1_{session}_scans.tsv"
                path.write_text(f"filename\tacq_time\nanat/sub-1_{session}_T1w.nii.gz\t{time}\n")
        if table == "subject's scans":
            rows = "".join(f"{name}/anat/sub-1_{name}_T1w.nii.gz\t{time}\n" for name, time in times.items())
            (folders[0] / "sub-1/sub-1_scans.tsv").write_text("filename\tacq_time\n" + rows)
        if table == "sessions":
            rows = "".join(f"{name}\t{time}\n" for name, time in times.items())
            (folders[0] / "sub-1/sub-1_sessions.tsv").write_text("session_id\tacq_time\n" + rows)

    measure(folders, "sub-1_ses-z", 2.5)
    measure(folders, "sub-1_ses-a", 2.4)
    date("23/11/2020")
    summary = summary_of(folders)
    assert summary.study.scans["years"].to_dict() == {"sub-1_ses-z": 0, "sub-1_ses-a": pytest.approx(73 / 365.25)}
    assert (summary.tables["rescan"]["bias"][0], summary.warnings) == (pytest.approx(-0.1), [])
    date("03/11/2020")
    with pytest.raises(InvalidDatasetError, match=r"03/11/2020.*\.tsv, line \d.*the day or the month"):
        summary_of(folders)


def test_an_order_taken_from_names_is_said_so(folders):
    measure(folders, "sub-1_ses-pre")
    measure(folders, "sub-1_ses-post")
    summary = summary_of(folders)
    assert list(summary.study.scans.index) == ["sub-1_ses-pre", "sub-1_ses-post"]
    assert "taken from the sessions' names for sub-1" in summary.warnings[0] and "change" not in summary.tables


def test_sessions_that_never_had_a_t1w_are_not_missing(folders):
    measure(folders, "sub-1_ses-1")
    make_dataset(folders[0], {"sub-1/ses-2/anat/sub-1_ses-2_T1w.nii.gz": b""})
    (folders[0] / "sub-1/sub-1_sessions.tsv").write_text("session_id\nses-1\nses-2\nses-phone\n")
    assert summary_of(folders).study.scans["state"].to_dict() == {"sub-1_ses-1": "done", "sub-1_ses-2": "missing"}


def test_only_a_model_needs_a_participants_table(folders, caplog):
    measure(folders, "sub-1")
    assert group(folders) == 0
    assert read_tsv(folders[1] / "group/morph_wide.tsv")["Cortex_thickness"].tolist() == [2.5]
    assert "WARNING" not in caplog.text
    assert group(folders, "--contrast", "age") == 16
    assert "needs a participants.tsv" in caplog.text


def test_a_study_without_dates_or_without_any_measured_scan_still_has_its_tables(tmp_path):
    folders = simulate_study(tmp_path, 6, visits=2, keys=FEW)
    (folders[0] / "sessions.tsv").unlink()
    assert "change" not in summary_of(folders).tables
    for name in collect(GroupSettings(*folders)).scans.index:
        write_scan(folders[1], name, {}, state="failed")
    assert group(folders) == 0
    assert set(read_tsv(folders[1] / "group/morph_wide.tsv")["excluded"]) == {"failed"}


def test_a_table_as_people_type_it_gives_the_clean_tables_answer(tmp_path):
    folders = simulate_study(tmp_path, 40, keys=FEW)
    table = read_tsv(path := folders[0] / "participants.tsv").assign(age=lambda t: t["age"].mask(t.index < 2, 89))
    table.to_csv(path, sep="\t", index=False)
    clean = analysis_of(folders, "group AD CN", covariates=("age", "sex")).tables["contrast"]
    typed = table.replace({"group": {"AD": "+", "CN": "-"}, "site": {"site1": "NA"}, "age": {89: "89+"}})
    typed["sex"] = typed["sex"].mask(typed.index % 2 == 0, typed["sex"].map({"M": "male", "F": "female"}))
    path.write_text("Our study\n" + typed.to_csv(sep="\t", index=False), "utf-16")
    analysis = analysis_of(folders, "group + -", covariates=("age", "sex"))
    pd.testing.assert_frame_equal(analysis.tables["contrast"].iloc[:, 1:], clean.iloc[:, 1:])
    assert "89+ is read as 89" in analysis.warnings[0]
    typed.assign(age=typed["age"].mask(typed.index == 5, "888")).to_csv(path, sep="\t", index=False)
    with pytest.raises(InvalidDatasetError, match=r"'888' for sub-005 \(participants.tsv, line 7\)"):
        analysis_of(folders, "age")


def test_parcels_with_and_without_surfaces_are_not_pooled(tmp_path):
    folders = simulate_study(tmp_path, 12, keys=(keys := [*FEW, ("ctx-lh-insula", "thickness")]))
    for number in range(9):
        write_scan(folders[1], f"sub-{number:03}", dict.fromkeys(keys, 1 + number), quality={"surface_defects": 20})
    summary = summary_of(folders)
    assert list(summary.study.usable.count()[keys]) == [12, 12, 12, 9]
    assert any("lobes of sub-009, sub-010, sub-011" in warning for warning in study_cautions(summary.study))
