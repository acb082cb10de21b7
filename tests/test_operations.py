"""Running a study: taking stock, choosing scans, repairing, and refusing what is too large."""

import gzip
import io
import json
import resource
import shutil

import nibabel as nib
import numpy as np
import pytest
from helpers import GLIOMA, command, lesion_ml, make_dataset, morph, nifti, read_tsv, snapshot, status

from bids_app.cli import main

SMALL = nib.Nifti1Image(np.ones((30, 30, 30), np.int16), np.diag([1, 1, 1.2, 1]))
NAMES = ["ses-1_acq-mprage_run-01", "ses-1_acq-mprage_run-02", "ses-2_acq-spgr", "ses-2"]


@pytest.fixture
def stock(tmp_path, capsys):
    """Runs --dry-run on a small dataset, and gives its table by file name."""
    images = {f"sub-007/{name[:5]}/anat/sub-007_{name}_T1w.nii": SMALL for name in NAMES}
    images |= {
        "empty": b"",
        "sub-s060/anat/sub-s060_FLAIR.nii": SMALL,
        "sub-s060/anat/sub-s060_part-phase_T1w.nii": SMALL,
    }
    bids = make_dataset(tmp_path / "bids", images)
    (bids / "T1w.json").write_text('{"Manufacturer": "=Siemens", "MagneticFieldStrength": 3}')
    (bids / "sub-007/ses-2/anat/sub-007_ses-2_acq-spgr_T1w.json").write_text('{"Manufacturer": "GE"}')

    def run(*options):
        assert main([str(bids), str(tmp_path / "out"), "participant", "--dry-run", *map(str, options)]) == 0
        assert not (tmp_path / "out").exists()
        return read_tsv(io.StringIO(capsys.readouterr().out)).set_index("scan").rename(lambda path: path.split("/")[-1])

    return run


def test_a_dry_run_says_what_would_happen_to_each_scan(stock):
    table = stock()
    assert list(table["action"]) == ["use"] * 4 + ["skip"] * 3
    assert list(table.loc["sub-007_ses-2_acq-spgr_T1w.nii"][:4]) == ["30x30x30", "1x1x1.2", "GE 3 T", "not started"]
    assert table.loc["sub-007_ses-2_T1w.nii", "scanner"] == "'=Siemens 3 T"
    for reason, cause in zip(table["reason"][4:], ("empty", "--lesions glioma", "magnitude"), strict=True):
        assert cause in reason


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"acquisition": "mprage"}, [0, 1]),
        ({"run": 2, "datatype": "anat", "suffix": "T1w"}, [1]),
        ({"run": ["01", None]}, [0, 2, 3]),
        ({"session": 2, "acquisition": None}, [3]),
        ({"acquisition": "*"}, [0, 1, 2]),
    ],
)
def test_a_filter_file_chooses_scans(stock, tmp_path, query, expected):
    (path := tmp_path / "filter.json").write_text(json.dumps({"t1w": query, "bold": {"task": "rest"}}), "utf-8-sig")
    used = stock("--bids-filter-file", path, "--participant-label", "007").query("action == 'use'").index
    assert set(used) == {f"sub-007_{NAMES[index]}_T1w.nii" for index in expected}


@pytest.mark.parametrize("text", ['{"t1w": {"acq": "x"}}', '{"acquisition": "x"}', '{"t1": {}}', "[]", "{"])
def test_a_filter_that_would_be_ignored_is_refused(stock, tmp_path, caplog, text):
    (path := tmp_path / "filter.json").write_text(text)
    assert main([str(tmp_path / "bids"), str(tmp_path / "out"), "participant", "--bids-filter-file", str(path)]) == 64
    assert "filter.json" in caplog.text


def test_a_corrected_brain_mask_reruns_only_its_scan(demo, tmp_path):
    output, name = (
        shutil.copytree(demo / "derivatives", tmp_path / "out"),
        "sub-simulated1/anat/sub-simulated1_desc-brain_mask.nii.gz",
    )
    mask = nib.load(output / name)
    corrected = np.asarray(mask.dataobj).copy()
    corrected[:40] = 0
    make_dataset(tmp_path / "fixed", {name: nib.Nifti1Image(corrected, mask.affine)})
    arguments = demo / "bids", output, "participant", "--derivatives", tmp_path / "fixed"
    assert "7 of 8 scans are already done" in command(*arguments).stderr
    assert np.array_equal(nib.load(output / name).dataobj, corrected)
    ratio = morph(output, "simulated1") / morph(demo / "derivatives", "simulated1")
    assert ratio["Left-Temporal-Lobe", "volume"] < 0.8 < 0.95 < ratio["Right-Temporal-Lobe", "volume"]
    assert ratio["ICV", "volume"] == 1
    assert "8 of 8 scans are already done" in command(*arguments[:3]).stderr
    assert "Give --derivatives again" in command(*arguments[:3], "--normalisation", "wm").stderr
    assert command(*arguments[:4], output).returncode == 64


def test_a_corrected_lesion_counts_and_a_failed_rerun_loses_nothing(flairs, glioma, tmp_path):
    output, tumour, name = tmp_path / "out", glioma[1], "sub-a/anat/sub-a_label-L_mask.nii.gz"
    arguments = flairs("a"), output, *GLIOMA, "--derivatives", make_dataset(tmp_path / "fixed", {name: nifti(tumour)})
    assert command(*arguments).returncode == 0
    assert lesion_ml(output, "a") == pytest.approx(tumour.data.sum() * 3 / 1000)
    images = snapshot(output / "sub-a/figures") | {name: (output / name).read_bytes()}
    (tmp_path / "fixed" / name).write_bytes(b"not an image")
    result = command(*arguments)
    assert (result.returncode, "label-L_mask.nii.gz: the file is damaged" in result.stderr) == (1, True)
    assert "an earlier run's results" in status(output, "a", "FLAIR")["flags"][-1]
    assert images == snapshot(output / "sub-a/figures") | {name: (output / name).read_bytes()}


def bomb(shape=(90, 90, 90), offset=352, megabytes=2048):
    """Zeros after a header."""
    header = SMALL.header.copy()
    header.set_data_shape(shape)
    header.set_data_offset(offset)
    header.set_sform(np.diag([*(200 / np.array(shape)), 1]))
    return gzip.compress(header.binaryblock) + gzip.compress(bytes(2**24)) * (megabytes // 16)


def test_huge_headers_and_gzip_bombs_are_refused_under_a_memory_cap(tmp_path):
    bombs = {
        "huge": (bomb((1000,) * 3), "the limit is 262,144,000"),
        "zeros": (bomb((640,) * 3, megabytes=512), "blank or cut short"),
        "both": (bomb((640,) * 3), "far more data than its header"),
        "offset": (bomb(offset=2**30), "the limit is 16,777,216"),
        "trailing": (bomb(), "far more data than its header"),
    }
    bids = make_dataset(tmp_path / "bids", {label: content for label, (content, _) in bombs.items()})
    result = command(
        bids,
        tmp_path / "out",
        "participant",
        "--nprocs",
        1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9,) * 2),
    )
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    for label, (_, cause) in bombs.items():
        assert cause in status(tmp_path / "out", label)["error"]
