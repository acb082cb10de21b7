"""Only missing or stale stages run, and each touches only its own files."""

import fcntl
import json
import os
import platform
import shutil
import time
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from bids import BIDSLayout
from helpers import GLIOMA, in_process, lesion_ml, make_dataset, nifti, read_tsv, snapshot, status
from scipy import ndimage

from bids_app.errors import UsageError
from bids_app.io.checksum import checksum
from bids_app.io.derivatives import describe_dataset
from bids_app.io.results import read_results
from bids_app.io.status import Status, read_status, status_path, write_status
from bids_app.io.templates import BUNDLED
from bids_app.runner import records, scratch, stages, work
from bids_app.runner.origin import Origin
from bids_app.runner.plan import plan_run
from bids_app.runner.supervisor import Attempt
from bids_app.schema import labels
from bids_app.settings import LabelledDataset, ParticipantSettings, Resources, TrainingSettings
from bids_app.training.selection import labelled_samples

PREFIX = Path("sub-simulated1/anat/sub-simulated1")
LESION = "sub-a/anat/sub-a_label-L_mask.nii.gz"


def files_in(folder):
    return {path: state for path, state in snapshot(folder).items() if path.is_file()}


@pytest.fixture(scope="module")
def extended(demo, tmp_path_factory):
    """The demo's first subject, its files as they were, and then a template space and a comparison."""
    root = tmp_path_factory.mktemp("stages")
    before = files_in(shutil.copytree(demo / "derivatives/sub-simulated1", root / "out/sub-simulated1"))
    ids = nib.load(root / f"out/{PREFIX}_desc-aparcaseg_dseg.nii.gz")
    (root / "fs/sub-simulated1/mri").mkdir(parents=True)
    nib.MGHImage(np.asarray(ids.dataobj), ids.affine).to_filename(root / "fs/sub-simulated1/mri/aparc+aseg.mgz")
    arguments = demo / "bids", root / "out", "participant", "--participant-label", "simulated1"
    assert in_process(*arguments, "--output-spaces", BUNDLED, "--fs-subjects-dir", root / "fs") == 0
    return root / "out", before, arguments


@pytest.fixture(scope="module")
def segmented(flair_bytes, tmp_path_factory):
    root = tmp_path_factory.mktemp("segmented")
    assert (
        in_process(make_dataset(root / "bids", {"sub-a/anat/sub-a_FLAIR.nii.gz": flair_bytes}), root / "out", *GLIOMA)
        == 0
    )
    return root


@pytest.fixture
def moved(segmented, tmp_path):
    """A copy of that dataset and its results."""
    return [shutil.copytree(segmented / name, tmp_path / name) for name in ("bids", "out")]


def test_later_stages_leave_the_anatomy_alone_and_outlive_a_run_without_them(extended):
    output, before, arguments = extended
    after = files_in(output / "sub-simulated1")
    assert before.items() < after.items()
    later = [status(output, "simulated1", name) for name in ("spaces", "freesurfer")]
    assert [list(record["seconds"]) for record in later] == [["spaces"], ["freesurfer"]]
    added = {path for path in after.keys() - before.keys() if "_status" not in path.name}
    assert added == {output / name for record in later for name in record["outputs"]}
    assert read_results(output, PREFIX).status.quality["dice_parcels"] == 1
    assert in_process(*arguments) == 0
    assert files_in(output / "sub-simulated1") == after


def test_a_lost_file_makes_only_its_stage_pending(extended, tmp_path, capsys):
    output, arguments = shutil.copytree(extended[0], tmp_path / "out"), extended[2]
    (output / f"{PREFIX}_space-{BUNDLED}_dseg.nii.gz").unlink()
    options = "--output-spaces", BUNDLED, "--fs-subjects-dir", extended[0].parent / "fs", "--dry-run"
    assert in_process(arguments[0], output, *arguments[2:], *options) == 0
    assert capsys.readouterr().out.endswith("only these stages: spaces\n")


def test_an_image_in_mni_space_has_its_code(extended):
    header = nib.load(extended[0] / f"{PREFIX}_space-{BUNDLED}_desc-preproc_T1w.nii.gz").header
    assert header["sform_code"] == header["qform_code"] == 4


def test_smripreps_queries_find_one_of_each(extended):
    layout = BIDSLayout(extended[0], validate=False, config=["bids", "derivatives"])
    image, transform = (
        {"space": None, "extension": [".nii", ".nii.gz"]},
        {"suffix": "xfm", "extension": [".h5", ".txt"]},
    )
    for query in (
        image | {"desc": "preproc", "suffix": "T1w"},
        image | {"desc": "brain", "suffix": "mask"},
        image | {"desc": None, "suffix": "dseg"},
        *(image | {"label": tissue, "suffix": "probseg"} for tissue in ("GM", "WM", "CSF")),
        transform | {"from": "T1w", "to": BUNDLED, "mode": "image"},
        transform | {"from": BUNDLED, "to": "T1w", "mode": "image"},
    ):
        assert len(layout.get(subject="simulated1", datatype="anat", **query)) == 1, query


def test_raters_come_later_and_their_scores_are_kept_but_not_used_for_another_mask(moved, glioma, tmp_path):
    bids, output = moved
    before, rater = files_in(output / "sub-a"), make_dataset(tmp_path / "rater", {LESION: nifti(glioma[1])})
    assert in_process(bids, output, *GLIOMA, "--raters", rater) == 0
    assert before.items() < files_in(output / "sub-a").items()
    assert read_tsv(scores := output / "sub-a/anat/sub-a_desc-raters_agreement.tsv")["dice"][0] > 0.85
    nifti(glioma[0], glioma[0].data[::-1]).to_filename(bids / "sub-a/anat/sub-a_FLAIR.nii.gz")
    shutil.rmtree(bids.parent / "rater")
    record = output / "sub-a/anat/sub-a_desc-FLAIR_status.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"dataset": str(tmp_path / "where it was")}))
    assert in_process(bids, output, *GLIOMA) == 0  # a scan replaced after its dataset moved
    results = read_results(output, Path("sub-a/anat/sub-a"), "FLAIR")
    assert (scores.exists(), results.file("desc-raters_agreement.tsv")) == (True, None)
    assert "raters stage are from earlier results" in results.status.notes[0]


def test_scores_against_a_withdrawn_mask_are_kept_but_not_used(moved, glioma, tmp_path):
    rater = make_dataset(tmp_path / "rater", {LESION: nifti(glioma[1])})
    arguments = *moved, *GLIOMA, "--raters", rater, "--participant-label", "a"

    def used():
        return read_results(moved[1], Path("sub-a/anat/sub-a"), "FLAIR").file("desc-raters_agreement.tsv")

    assert in_process(*arguments) == 0
    scores, aside = used(), (rater / LESION).replace(tmp_path / "aside.nii.gz")
    assert (in_process(*arguments), scores.exists(), used()) == (0, True, None)
    assert "from earlier results or inputs" in (moved[1] / "sub-a.html").read_text()
    aside.replace(rater / LESION)
    assert (in_process(*arguments), used()) == (0, scores)


def test_hand_drawn_masks_in_the_output_folder_are_never_overwritten(flairs, tmp_path, caplog):
    bids, output = flairs("a"), make_dataset(tmp_path / "drawn", {LESION: b"drawn by hand"})
    (output / "dataset_description.json").unlink()
    before = snapshot(output)
    assert (in_process(bids, output, *GLIOMA), LESION in caplog.text, snapshot(output)) == (64, True, before)
    (tmp_path / "sub-a.html").write_text("another program's report")
    assert (in_process(bids, tmp_path, *GLIOMA), "not one of our reports" in caplog.text) == (64, True)
    describe_dataset(output, bids)
    assert in_process(bids, output, *GLIOMA) == 1
    assert status(output, "a", "FLAIR")["error_code"] == "file_in_the_way"
    assert (output / LESION).read_bytes() == b"drawn by hand"


def test_a_mask_edited_in_place_is_replaced_only_once_it_is_safe(moved, glioma, tmp_path, caplog):
    bids, output = moved
    nifti(glioma[1]).to_filename(output / LESION)
    edited = (output / LESION).read_bytes()
    (output / "sub-a/figures/sub-a_desc-lesion_FLAIR.layers").unlink()
    assert (in_process(bids, output, *GLIOMA), (output / LESION).read_bytes()) == (1, edited)
    assert "changed after it was written" in caplog.text
    assert in_process(bids, output, *GLIOMA, "--derivatives", make_dataset(tmp_path / "own", {LESION: edited})) == 0
    assert lesion_ml(output, "a") == pytest.approx(glioma[1].data.sum() * 3 / 1000)
    (output / LESION).unlink()  # which drops the correction
    assert in_process(bids, output, *GLIOMA) == 0
    assert "corrected_sha256" not in status(output, "a", "FLAIR")["provenance"]


def test_a_new_t1w_does_not_undo_the_correction_of_its_sessions_lesion(moved, caplog):
    bids, output = moved
    record = read_status(path := output / "sub-a/anat/sub-a_desc-FLAIR_status.json")
    write_status(replace(record, provenance=record.provenance | {"corrected_sha256": {"lesion": "0"}}), path)
    assert in_process(bids, output, *GLIOMA) == 0
    before = snapshot(output)
    assert in_process(make_dataset(bids, {"a": b"a T1w"}), output, *GLIOMA) == 64
    assert ("corrected mask that this run lacks" in caplog.text, snapshot(output)) == (True, before)
    job = plan_run(ParticipantSettings(*moved, Resources(1), lesions=("glioma",))).jobs[0]
    (attempt := Attempt(job, work.pending_work(job, session_changes=True))).begin()  # as if another run measured it
    assert (attempt.works, list(attempt.errors), snapshot(output)) == ([], ["FLAIR"], before)


def test_an_upgrade_keeps_a_mask_that_was_edited_in_place(moved, glioma, caplog):
    bids, output = moved
    record = json.loads((path := output / "sub-a/anat/sub-a_desc-FLAIR_status.json").read_text())
    record = {key: record[key] for key in record.keys() - {"editable_sha256", "dataset_sha256", "flag_codes"}}
    record["provenance"]["version"] = "0.2.0"
    path.write_text(json.dumps(record | {"format_version": 2}))
    [[upgrade]] = plan_run(ParticipantSettings(*moved, Resources(1), lesions=("glioma",))).pending().values()
    assert records.in_the_way(upgrade) is None
    nifti(glioma[1]).to_filename(output / LESION)
    os.utime(output / LESION, (later := time.time() + 600, later))
    edited = (output / LESION).read_bytes()
    assert (in_process(bids, output, *GLIOMA), (output / LESION).read_bytes()) == (1, edited)
    assert f"{LESION} changed after it was written" in caplog.text


def test_a_dataset_whose_scans_were_all_replaced_is_told_what_to_do(flairs, moved, caplog):
    bids, output = moved
    record = read_status(path := output / "sub-a/anat/sub-a_desc-FLAIR_status.json")
    write_status(replace(record, **Origin(flairs("a", "b"), output).fields), path)
    make_dataset(bids, {f"sub-{label}/anat/sub-{label}_FLAIR.nii.gz": b"defaced" for label in "ab"})
    assert (in_process(bids, output, *GLIOMA), "if you replaced these scans, move" in caplog.text) == (64, True)
    shutil.rmtree(output / "sub-a")
    assert len(plan_run(ParticipantSettings(*moved, Resources(1), lesions=("glioma",))).pending()) == 2


def test_the_label_table_follows_our_ids_and_keeps_what_users_add(tmp_path):
    describe_dataset(output := tmp_path / "out", tmp_path / "bids")
    ours = read_tsv(path := output / "desc-aparcaseg_dseg.tsv").set_index("index")["name"].to_dict()
    assert ours == labels.NAMES
    path.write_text("index\tname\tcolor\n17\tAn older name\t#010203\n9999\tMine\tn/a\n")
    describe_dataset(output, tmp_path / "bids")
    table = read_tsv(path).set_index("index")
    assert (table["name"].to_dict(), list(table["color"][[17, 53]])) == (ours | {9999: "Mine"}, ["#010203", "#dcd814"])
    before = snapshot(output)
    describe_dataset(output, tmp_path / "bids")
    assert snapshot(output) == before
    path.write_text("id\n17\n")
    with pytest.raises(UsageError, match=path.name):
        describe_dataset(output, tmp_path / "bids")


def test_a_bad_correction_on_a_first_run_does_not_block_the_next(flairs, tmp_path):
    arguments = flairs("a"), tmp_path / "out", *GLIOMA
    fixed = make_dataset(tmp_path / "fixed", {"sub-a/anat/sub-a_desc-flairbrain_mask.nii.gz": b"not an image"})
    assert in_process(*arguments, "--derivatives", fixed) == 1
    assert status(tmp_path / "out", "a", "FLAIR")["error_code"] == "unusable_input"
    assert in_process(*arguments) == 0
    assert lesion_ml(tmp_path / "out", "a") > 20


def test_the_description_keeps_what_users_add(tmp_path):
    describe_dataset(output := tmp_path / "out", tmp_path / "bids")
    own = json.loads((path := output / "dataset_description.json").read_text())
    own |= {"Name": "Our study", "Authors": ["The consortium"], "License": "CC0"}
    own["GeneratedBy"].insert(0, {"Name": "Manual"})
    own["DatasetLinks"]["atlas"] = "doi:10.0/atlas"
    path.write_text(json.dumps(own))
    describe_dataset(output, tmp_path / "moved")
    own["DatasetLinks"]["raw"] = (tmp_path / "moved").as_uri()
    assert json.loads(path.read_text()) == own


@pytest.mark.parametrize(
    ("place", "scans", "same"),
    [
        ("moved", {"1": b"new", "2": b"two", "3": b"three"}, True),
        ("moved", {"1": b"new", "2": b"also new", "3": b"three", "4": b"four"}, True),
        ("bids", {"1": b"another's", "2": b"another's too", "3": b"and this"}, False),
        ("bids", {"1": b"another's"}, False),
        ("bids", {"1": b"new", "2": b"/annex/objects/two", "3": b"/annex/objects/three"}, True),
    ],
)
def test_datasets_of_one_name_are_known_by_their_content(tmp_path, place, scans, same):
    first = make_dataset(tmp_path / "bids", {"1": b"one", "2": b"two", "3": b"three"})
    record = Status("sub-1/anat/sub-1_T1w.nii.gz", "done", {}, **Origin(first, tmp_path).fields)
    shutil.rmtree(first)
    assert Origin(make_dataset(tmp_path / place, scans), tmp_path).gave(record) == same


def test_a_dataset_whose_scans_are_replaced_one_by_one_stays_itself(tmp_path):
    bids = make_dataset(tmp_path / "bids", {"1": b"one", "2": b"two"})
    record = Status("sub-1/anat/sub-1_T1w.nii.gz", "done", {}, **Origin(bids, tmp_path).fields)
    make_dataset(bids, {"1": b"new", "2": b"also new"})
    second = Status("", "done", {"source_sha256": checksum([bids / "sub-2/anat/sub-2_T1w.nii.gz"])})
    write_status(second, status_path(tmp_path, Path("sub-2/anat/sub-2")))
    assert Origin(bids, tmp_path).gave(record)


def test_only_the_scratch_of_killed_runs_is_cleared(tmp_path):
    hosts = {"killed": platform.node(), "running": platform.node(), "elsewhere": "another", "old": "another"}
    for name, host in hosts.items():
        (folder := tmp_path / f"bids_app_{name}").mkdir()
        (folder / scratch.MARKER).write_text(host)
    os.utime(tmp_path / "bids_app_old", (0, 0))
    (tmp_path / "bids_app_results").mkdir()
    with (tmp_path / "bids_app_running" / scratch.MARKER).open() as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        with scratch.run_scratch(tmp_path) as first, scratch.run_scratch(tmp_path):
            assert first.exists()
    assert {path.name.removeprefix("bids_app_") for path in tmp_path.iterdir()} == {"running", "elsewhere", "results"}


@pytest.mark.parametrize("tight", [False, True], ids=["corrected", "drawn tightly"])
def test_training_finds_the_margin_of_masks_in_a_plain_folder(demo, tmp_path, tight):
    ours = nib.load(demo / f"derivatives/{PREFIX}_desc-brain_mask.nii.gz")
    corrected = np.asarray(ours.dataobj).copy()
    corrected[:40] = 0
    bare = ndimage.binary_erosion(corrected, iterations=2).astype(np.uint8)
    make_dataset(
        tmp_path, {f"{PREFIX}_desc-brain_mask.nii.gz": nib.Nifti1Image(bare if tight else corrected, ours.affine)}
    )
    (tmp_path / "dataset_description.json").unlink()
    [sample] = labelled_samples(TrainingSettings("brainmask", (LabelledDataset(demo / "bids", tmp_path),), tmp_path))
    assert np.array_equal(sample.load()[1].data, bare)


def test_new_stages_need_only_be_listed(moved, tmp_path, monkeypatch):
    class Other(stages.Glioma):
        record = "other"

    class Later(stages.Stage):
        record, suffix, follows = "later", "FLAIR", Other

        def provenance(self, job, earlier):
            return {}

    monkeypatch.setattr(work, "STAGES", (*stages.STAGES, Other(), Later()))
    [job] = plan_run(ParticipantSettings(*moved, Resources(1), lesions=("glioma",))).jobs
    pending = work.pending_work(job)
    assert [own.stage.record for own in pending] == ["other", "later"]
    for own in pending:
        records.conclude(own, replace(own.record().flagged([]), notes=[own.stage.record]), tmp_path)
    assert not work.pending_work(job)
    assert [results.status.notes for results in work.scan_results(job)] == [[], ["other", "later"]]
