from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from helpers import DATA, make_dataset, needs_data

from bids_app.errors import UnusableScanError
from bids_app.io.freesurfer import find_subject_dirs, read_labels, read_stats
from bids_app.io.scan import Scan
from bids_app.schema import labels
from bids_app.settings import LabelledDataset, TrainingSettings
from bids_app.stats.comparison import overlap_rows, summary
from bids_app.training.selection import labelled_samples

DESIKAN = list(labels.NAMES)
DKT = [number for number, name in labels.NAMES.items() if not name.endswith(("bankssts", "pole"))]
OLD_ASEG = """\
# Measure IntraCranialVol, ICV, Intracranial Volume, 1500000.5, mm^3
# Measure lhCorticalWhiteMatter, lhCorticalWhiteMatterVol, Left hemisphere cortical white matter volume, 250000, mm^3
# ColHeaders  Index SegId NVoxels Volume_mm3 StructName
  1  10  7100  7000.5  Left-Thalamus-Proper
"""


def test_old_names_are_read_as_new_ones_and_a_cut_file_is_refused(tmp_path):
    (tmp_path / "stats").mkdir()
    (tmp_path / "stats" / "aseg.stats").write_text(OLD_ASEG)
    assert read_stats(tmp_path) == {
        ("Left-Thalamus", "volume"): 7000.5,
        ("ICV", "volume"): 1500000.5,
        ("lhCerebralWhiteMatterVol", "volume"): 250000,
    }
    (tmp_path / "stats" / "aseg.stats").write_text(OLD_ASEG[:-30])
    with pytest.raises(UnusableScanError, match=r"aseg\.stats"):
        read_stats(tmp_path)


@needs_data
@pytest.mark.parametrize(("subject", "mean_thickness"), [("sub-colin", 2.47965), ("sub-bert", 2.60273)])
def test_real_stats_of_versions_5_and_7(subject, mean_thickness):
    stats = read_stats(DATA / "t1w" / "derivatives" / "freesurfer" / subject)
    assert stats["Left-Cerebral-Cortex", "thickness"] == pytest.approx(mean_thickness, abs=0.03)
    assert 5000 < stats["Left-Thalamus", "volume"] < 12000


def folders_of(root, scans, folders):
    """The name of each scan's folder."""
    scans = [Scan(root / "bids", Path(f"{name}.nii")) for name in scans]
    for folder in (*(scan.path.parent for scan in scans), *(root / "fs" / name for name in folders)):
        folder.mkdir(parents=True, exist_ok=True)
    found = find_subject_dirs(root / "fs", scans)
    return [found[scan].name if scan in found else None for scan in scans]


def test_a_session_is_never_compared_with_another_sessions_result(tmp_path):
    scans = [f"sub-1/ses-{name}/anat/sub-1_ses-{name}_T1w" for name in "ab"]
    assert folders_of(tmp_path, scans, ["sub-1", "sub-1_ses-a.long.sub-1"]) == ["sub-1_ses-a.long.sub-1", None]
    assert folders_of(tmp_path, scans, ["sub-1_ses-a"]) == ["sub-1_ses-a", None]


def test_the_first_scan_that_is_measured_gets_its_visits_folder(tmp_path):
    scans = [f"sub-1/anat/sub-1_{name}" for name in ("FLAIR", "echo-1_T1w", "rec-RMS_T1w")]
    make_dataset(tmp_path / "bids", {f"{name}.nii": b"" for name in scans})
    assert folders_of(tmp_path, scans, ["sub-1"]) == [None, "sub-1", None]
    assert folders_of(tmp_path, scans[2:], ["sub-1"]) == ["sub-1"]


@pytest.fixture
def training_labels(tmp_path):
    """Writes label maps of these ids to a subjects folder, and gives the folders that a task would learn from."""
    bids = make_dataset(tmp_path / "bids", {"sub-1/ses-a/anat/sub-1_ses-a_T1w.nii": b""})

    def learnt(task, folder, ids):
        (mri := tmp_path / "fs" / folder / "mri").mkdir(parents=True, exist_ok=True)
        nib.MGHImage(np.resize(np.int32(ids), (9, 9, 9)), np.eye(4)).to_filename(mri / "aparc+aseg.mgz")
        settings = TrainingSettings(task, (LabelledDataset(bids, tmp_path / "fs"),), tmp_path / "model")
        return [sample.labels.parents[1].name for sample in labelled_samples(settings)]

    return learnt


@pytest.mark.parametrize(
    ("folder", "listing"),
    [
        ("sub-1_ses-a.long.sub-1", None),
        ("sub-1_ses-a", "any-template/base-tps.fastsurfer"),
        ("sub-1", "sub-1/base-tps"),
        ("sub-1", "sub-1/base-tps.fastsurfer"),
    ],
)
def test_labels_in_a_longitudinal_templates_space_train_nothing(tmp_path, training_labels, folder, listing):
    if listing:
        assert training_labels("anatomy", folder, DESIKAN) == [folder]
        make_dataset(tmp_path / "fs", {listing: b"sub-1_ses-a\nsub-1_ses-b\n"})
    assert training_labels("anatomy", folder, DESIKAN) == []


def test_a_longitudinal_folder_gives_only_its_stats_even_through_a_link(tmp_path, training_labels):
    training_labels("anatomy", "first.long.base", DESIKAN)
    (link := tmp_path / "fs/sub-1_ses-a").symlink_to("first.long.base")
    make_dataset(link, {"stats/aseg.stats": OLD_ASEG.encode()})
    ids, [note] = read_labels(link)
    assert (ids, "template's space" in note, read_stats(link)["ICV", "volume"]) == (None, True, 1500000.5)


def test_dkt_labels_train_tissues_but_not_parcels(training_labels):
    assert training_labels("parcels", "sub-1", DESIKAN) == training_labels("anatomy", "sub-1", DKT) == ["sub-1"]
    assert training_labels("parcels", "sub-1", DKT) == []


@pytest.mark.parametrize("atlas", ["aparc", "aparc.DKTatlas.mapped"])
def test_dkt_stats_give_only_the_whole_cortex(tmp_path, atlas):
    names = [labels.NAMES[number].removeprefix("ctx-lh-") for number in DKT if 1000 < number < 2000]
    for hemisphere, thickness in (("lh", 2), ("rh", 3)):
        lines = ["# ColHeaders StructName NumVert SurfArea GrayVol ThickAvg"]
        lines += [f"{name} 5 4 10 {thickness}" for name in names]
        make_dataset(tmp_path, {f"stats/{hemisphere}.{atlas}.stats": "\n".join(lines).encode()})
    stats = read_stats(tmp_path)
    assert {region for region, _ in stats} == {"Cortex", "Left-Cerebral-Cortex", "Right-Cerebral-Cortex"}
    assert [stats["Cortex", measure] for measure in ("thickness", "volume", "area")] == [2.5, 620, 248]


@needs_data
@pytest.mark.parametrize("name", ["aparc+aseg.mgz", "aparc.DKTatlas+aseg.deep.mgz"])
def test_real_dkt_labels_are_not_scored_as_desikan_killiany(tmp_path, name):
    recon = DATA / "t1w/derivatives/freesurfer/sub-avanto01"
    make_dataset(tmp_path, {f"mri/{name}": (recon / "mri/aparc.DKTatlas+aseg.mgz").read_bytes()})
    (desikan, no_notes), (dkt, [note]) = read_labels(recon), read_labels(tmp_path)
    assert (no_notes, "DKT" in note) == ([], True)
    ours, theirs = (ids.like(ids.data[::3, ::3, ::3].astype(np.int16)) for ids in (desikan, dkt))
    theirs.data[np.isin(theirs.data, range(251, 256))] = 2
    rows = overlap_rows(ours, theirs)
    assert not rows["region"].str.match("ctx-|CC_").any()
    assert summary(rows) == pytest.approx({"dice_cortex": 1, "dice_wm": 1, "dice_subcortical": 1}, abs=0.02)
