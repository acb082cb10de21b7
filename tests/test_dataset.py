"""Which files of a dataset count as scans, and what is known of them."""

import io
import json

import nibabel as nib
import numpy as np
import pytest
from helpers import in_process, make_dataset, read_tsv

from bids_app.errors import InvalidDatasetError, UnusableScanError
from bids_app.group.roster import raw_scans
from bids_app.io.checksum import checksum
from bids_app.io.dataset import find_scans, list_scans
from bids_app.io.images import load_volume
from bids_app.io.participants import read_participants
from bids_app.io.sidecars import describe_scanners
from bids_app.settings import GroupSettings

SMALL = nib.Nifti1Image(np.ones((30, 30, 30), np.int16), np.eye(4))
KEY = "SHA256E-s9--0f.nii.gz"


@pytest.fixture
def used(tmp_path, capsys):
    """The names of the T1w scans of a dataset, which every level must agree on."""

    def names(bids):
        assert in_process(bids, tmp_path / "out", "participant", "--dry-run") == 0
        planned = list(read_tsv(io.StringIO(capsys.readouterr().out)).query("action == 'use'")["scan"])
        for scans in (find_scans(bids, "T1w"), raw_scans(GroupSettings(bids, tmp_path / "out"), "T1w")):
            assert [scan.relative.as_posix() for scan in scans] == planned
        return [path.rpartition("/")[2] for path in planned]

    return names


@pytest.mark.parametrize(
    ("extra", "patterns"),
    [
        ("sub-1/anat/sub-1_old_T1w.nii", "*_old_*"),
        ("sub-1/anat/sub-1_old_T1w.nii", "\ufeff/sub-1/anat/*\r\n# kept:\r\n!sub-1_T1w.nii.gz\r\n"),
        ("sub-1/scratch/sub-1_T1w.nii", "scratch/"),
        ("sub-2_pilot/anat/sub-2_T1w.nii", "**/*_pilot"),
        ("sub-1/extra_data/sub-1_T1w.nii", ""),
        ("sub-1/ses-1/extra_data/localiser_T1w.nii", ""),
        ("extra_data/sub-2/anat/sub-2_T1w.nii", ""),
    ],
)
def test_ignored_files_are_no_scans(tmp_path, used, extra, patterns):
    bids = make_dataset(tmp_path / "bids", {"1": SMALL, extra: SMALL})
    if patterns:
        assert in_process(bids, tmp_path / "out", "participant", "--dry-run") == 16
    (bids / ".bidsignore").write_text(patterns, "utf-8")
    assert used(bids) == ["sub-1_T1w.nii.gz"]


def test_unit1_is_the_t1w_of_a_session_that_has_no_other(tmp_path, used):
    names = ["ses-a_UNIT1", "ses-a_inv-1_MP2RAGE", "ses-b_UNIT1", "ses-b_acq-denoised_T1w"]
    bids = make_dataset(tmp_path / "bids", {f"sub-1/{name[:5]}/anat/sub-1_{name}.nii": SMALL for name in names})
    assert used(bids) == ["sub-1_ses-a_UNIT1.nii", "sub-1_ses-b_acq-denoised_T1w.nii"]


@pytest.mark.parametrize(
    ("pointer", "remedy"),
    [
        (f"/annex/objects/{KEY}\n", "datalad get"),
        (f"../../.git/annex/objects/Xx/Yy/{KEY}/{KEY}", "git annex get"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0f\nsize 9\n", "git lfs pull"),
    ],
)
def test_a_pointer_says_to_fetch_the_file_and_is_no_new_image(tmp_path, pointer, remedy):
    for name in ("scan.nii.gz", "participants.tsv"):
        (tmp_path / name).write_text(pointer)
    with pytest.raises(UnusableScanError, match=remedy):
        load_volume(tmp_path / "scan.nii.gz")
    with pytest.raises(InvalidDatasetError, match=f"participants.tsv: .*{remedy}"):
        read_participants(tmp_path)
    assert checksum([tmp_path / "scan.nii.gz"]) is None  # so that the results of the dropped image are kept


def test_scanners_are_inherited_and_a_damaged_sidecar_costs_only_its_own(tmp_path):
    names = ["sub-1/anat/sub-1_run-1_T1w", "sub-1/anat/sub-1_run-2_T1w", "sub-10/anat/sub-10_T1w"]
    names += ["sub-2/ses-a/anat/sub-2_ses-a_UNIT1", "sub-3/anat/sub-3_acq-x_FLAIR"]
    names += ["sub-4/anat/sub-4_T1w", "sub-4/anat/sub-4_acq-x_T1w"]
    bids = make_dataset(tmp_path, {f"{name}.nii": SMALL for name in names})
    sidecars = {
        "T1w": {"Manufacturer": "GE", "MagneticFieldStrength": 3},
        "acq-y_FLAIR": {"Manufacturer": "GE"},
        "sub-1/sub-1_T1w": {"MagneticFieldStrength": 1.5},
        "sub-2/ses-a/sub-2_ses-a_UNIT1": {"MagneticFieldStrength": 7},
        names[5]: {"Manufacturer": "Canon"},
        names[2]: {"Manufacturer": "Philips", "ManufacturersModelName": "Achieva", "MagneticFieldStrength": 1},
    }
    for name, content in sidecars.items():
        (bids / f"{name}.json").write_text(json.dumps(content))
    make_dataset(bids, {f"{names[1]}.json": b"{", "sub-1/func/sub-1_task-a_bold.json": b"{"})
    expected = ["GE 1.5 T", None, "Philips Achieva 1 T", "7 T", None, "Canon 3 T", "Canon 3 T"]
    assert list(describe_scanners(bids, list_scans(bids)).values()) == expected
