"""A wrong header makes the brain mask take in the face, so such a scan is not drawn."""

from pathlib import Path

import numpy as np
from helpers import GLIOMA, command, make_dataset, nifti

from bids_app.io.results import read_results
from bids_app.reports.figures import mask_doubt
from bids_app.volume import Volume


def upside_down(scan):
    scan = scan.oriented(np.eye(4))
    return nifti(scan.like(scan.data[:, :, ::-1]))


def test_a_head_that_is_upside_down_has_no_picture(head, glioma, tmp_path):
    images = {"sub-a/anat/sub-a_T1w.nii": upside_down(head), "sub-b/anat/sub-b_FLAIR.nii": upside_down(glioma[0])}
    result = command(make_dataset(tmp_path / "bids", images), output := tmp_path / "out", *GLIOMA)
    assert "1 failed, 1 flagged" in result.stderr
    [flag] = read_results(output, Path("sub-b/anat/sub-b"), "FLAIR").status.flags
    assert (flag.code, "does not seem to lie as the header says" in flag.message) == ("doubtful_mask", True)
    assert not list(output.rglob("*.webp"))
    assert ["toWorld" in path.read_text() for path in output.glob("sub-*.html")] == [False, False]


def test_a_mask_as_large_as_a_head_is_doubted():
    mask = Volume(np.pad(np.ones((45, 45, 45), bool), 3), np.diag([3.0, 3, 3, 1]))
    assert "very large (2460 mL" in mask_doubt(mask.like(np.ones(mask.data.shape)), mask)
