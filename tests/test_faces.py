"""A wrong header makes the brain mask take in the face, so such a scan is refused, and not drawn."""

import numpy as np
import pytest
from helpers import command, make_dataset, nifti, status

import bids_app
from bids_app.errors import UnusableScanError
from bids_app.image.registration import load_template
from bids_app.lesions.screening import require_brain
from bids_app.volume import Volume


def reversed_along(axis, scan):
    scan = scan.oriented(np.eye(4))
    return nifti(scan.like(np.flip(scan.data, axis)))


def test_a_head_that_is_upside_down_is_refused_and_has_no_picture(head, glioma, tmp_path):
    scans = {"sub-a/anat/sub-a_T1w.nii": head, "sub-b/anat/sub-b_FLAIR.nii": glioma[0]}
    bids = make_dataset(tmp_path / "bids", {name: reversed_along(2, scan) for name, scan in scans.items()})
    result = command(bids, output := tmp_path / "out", "participant", "--lesions", "wmh", "glioma")
    assert (result.returncode, "3 failed" in result.stderr) == (1, True)  # the FLAIR once for each kind
    assert all("it is upside down" in status(output, "b", record)["error"] for record in ("FLAIR", "WMH"))
    assert not [path for ending in ("webp", "layers", "nii.gz") for path in output.rglob(f"*.{ending}")]
    assert not list(output.rglob("*_lesion.tsv"))
    assert ["toWorld" in path.read_text() for path in output.glob("sub-*.html")] == [False, False]


def test_the_function_refuses_a_flair_that_is_back_to_front(glioma):
    with pytest.raises(UnusableScanError, match="front and back are reversed"):
        bids_app.segment_lesions(reversed_along(1, glioma[0]), "wmh")


def test_a_mask_as_large_as_a_head_is_refused_unless_it_was_corrected():
    brain = load_template().at_spacing(3)
    scan = Volume(brain.data, np.diag([1.15, 1.15, 1.15, 1]) @ brain.affine)
    require_brain(scan, mask := scan.like(scan.data > 0), corrected=True)
    with pytest.raises(UnusableScanError, match="as large as a head"):
        require_brain(scan, mask)
