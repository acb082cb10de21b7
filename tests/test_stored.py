"""What the released versions stored opens whole."""

import base64
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import in_process, make_dataset, morph, read_tsv

import bids_app
from bids_app.group.collect import collect
from bids_app.group.lesions import collect_lesions
from bids_app.io.results import read_results
from bids_app.io.status import read_records, read_status, status_path, write_status
from bids_app.networks.bundle import load_model
from bids_app.networks.inference import predict
from bids_app.reports.subject import write_subject_report
from bids_app.runner.plan import plan_run
from bids_app.runner.records import flag_lesions, retire
from bids_app.schema import outputs
from bids_app.settings import GroupSettings, ParticipantSettings, Resources

STORED, PREFIX = Path(__file__).with_name("stored"), Path("sub-a/anat/sub-a")
VERSIONS = sorted(path.name for path in STORED.glob("*.*.*"))


def original(version, suffix="T1w"):
    return json.loads(status_path(STORED / version / "derivatives", PREFIX, suffix).read_text())


@pytest.fixture
def restore(tmp_path):
    """Gives a version's output folder, with empty files for its images."""

    def restore(version):
        output = shutil.copytree(STORED / version / "derivatives", tmp_path / "out")
        (output / "sub-a/figures").mkdir()
        for record in output.glob("sub-*/anat/*_status.json"):
            for name in json.loads(record.read_text())["outputs"]:
                (output / name).touch()
        (make_dataset(tmp_path / "bids", {}) / "participants.tsv").write_text("participant_id\nsub-a\nsub-b\n")
        return output

    return restore


@pytest.mark.parametrize("version", VERSIONS)
def test_a_record_opens_whole(restore, version):
    results, old = read_results(restore(version), PREFIX), original(version)
    later = original(version, "freesurfer") if version >= "0.3.0" else {"outputs": [], "quality": {}}
    assert sorted(results.status.outputs) == sorted(old["outputs"] + later["outputs"])
    assert [flag.message for flag in results.status.flags] == old["flags"]
    assert results.status.quality == old["quality"] | later["quality"]
    for name in ("state", "notes", "seconds", "source"):
        assert getattr(results.status, name) == old[name]
    assert results.file(outputs.APARCASEG).name.endswith("-aparcaseg_dseg.nii.gz")


@pytest.mark.parametrize("version", VERSIONS)
def test_the_group_level_and_the_report_use_it(restore, version):
    output = restore(version)
    (output / "sub-a/figures/sub-a_desc-outlines_T1w.webp").write_text("outlines")
    assert in_process(output.parent / "bids", output, "group") == 0
    study = bids_app.load_study(output)
    done, failed = study["morph_wide"].to_dict("records")
    assert (done["version"], done["Cortex_thickness"]) == (version, morph(output, "a")["Cortex", "thickness"])
    assert (failed["state"], "damaged" in failed["reason"]) == ("failed", True)
    assert base64.b64encode(b"outlines").decode() in (output / "group.html").read_text()  # the picture for rating
    write_subject_report(output, "sub-a")
    assert f"{done['Cortex_thickness']:.2f}" in (output / "sub-a.html").read_text()
    drawn = [path for path in output.glob("sub-a/figures/*.webp") if "thumbnail" not in path.name]
    assert (output / "sub-a.html").read_text().count("<figure><img") == len(drawn) > 5
    if version >= "0.2.0":
        compared = original(version, "T1w" if version == "0.2.0" else "freesurfer")
        assert done["qc_dice_cortex"] == pytest.approx(compared["quality"]["dice_cortex"])
        assert list(study["rater_scores"]["rater"]) == ["careful", "generous", "model"]
        assert "Right-Frontal-Lobe" in set(read_tsv(output / "group/morph_long.tsv").query("lesion")["region"])


@pytest.mark.parametrize(("suffix", "later"), [("T1w", {"spaces", "freesurfer"}), ("FLAIR", {"raters"})])
def test_rewriting_an_old_record_leaves_each_stage_its_files(restore, suffix, later):
    output = restore("0.2.0")
    before, path = read_records(output, PREFIX, suffix), status_path(output, PREFIX, suffix)
    flag_lesions(output, PREFIX)
    assert json.loads(path.read_text()) == original("0.2.0", suffix)
    write_status(read_status(path), path)
    assert {name: read_status(status_path(output, PREFIX, name)) for name in (suffix, *later)} == before
    assert not [name for name in before[suffix].outputs if "space-" in name or "agreement" in name or "staple" in name]
    assert read_results(output, PREFIX, suffix).status.outputs != before[suffix].outputs


def test_a_comparison_with_a_withdrawn_freesurfer_folder_leaves_the_group_tables(restore, tmp_path):
    output, bids = restore("0.2.0"), make_dataset(tmp_path / "bids", {"a": b""})
    settings = GroupSettings(bids, output)
    assert collect(settings).freesurfer.notna().any(axis=None)
    (empty := tmp_path / "fs").mkdir()
    retire(*plan_run(ParticipantSettings(bids, output, Resources(1), fs_subjects_dir=empty)).jobs)
    study = collect(settings)
    assert (study.freesurfer.empty, "dice_cortex" in study.quality, study.included["sub-a"]) == (True, False, True)
    assert (output / f"{PREFIX}_{outputs.FREESURFER_AGREEMENT}").exists()


def test_the_group_level_masks_a_lesions_regions_and_drops_a_withdrawn_flair(restore, tmp_path):
    settings = GroupSettings(tmp_path / "bids", restore("0.2.0"))
    usable = collect(settings).usable.loc["sub-a"].xs("volume", level="measure").notna()
    assert (usable["Right-Frontal-Lobe"], usable["Left-Frontal-Lobe"]) == (False, True)
    make_dataset(settings.bids_dir, {"sub-b/anat/sub-b_FLAIR.nii.gz": b""})
    assert collect_lesions(settings).tables["lesions"]["state"].tolist() == ["outdated", "missing"]
    assert in_process(settings.bids_dir, settings.output_dir, "group") == 0


def test_a_lesions_regions_are_not_used_with_newer_anatomy(restore):
    output = restore("0.2.0")
    settings = GroupSettings(output.parent / "bids", output)
    assert "lesion_regions" in collect_lesions(settings).tables
    record = read_status(path := status_path(output, PREFIX))
    write_status(replace(record, provenance=record.provenance | {"version": bids_app.__version__}), path)
    assert "lesion_regions" not in collect_lesions(settings).tables
    assert "earlier T1w results" in read_results(output, PREFIX, "FLAIR").status.notes[0]
    flag_lesions(output, PREFIX)
    assert [flag.code for flag in read_status(path).flags] == ["lesion_unplaced"]


@pytest.mark.parametrize(
    "card", sorted(STORED.glob("*/bundle/*.json")), ids=lambda path: f"{path.parts[-3]} {path.stem}"
)
def test_a_bundle_computes_what_it_did(card):
    expected = json.loads((card.parents[1] / "logits.json").read_text())[card.stem]
    image = np.random.default_rng(0).random((6, 8, 8, 8), np.float32)
    tolerance = 0.02  # for bfloat16
    assert predict(load_model(card).network, image)[3, 4, 5].tolist() == pytest.approx(expected, abs=tolerance)
