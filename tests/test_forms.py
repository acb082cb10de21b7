"""Forms of one real head that change its voxels; test_images.py has those that change only its file."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from forms import FORMS, load_head
from helpers import DATA, command, in_process, make_dataset, morph, needs_data, status

pytestmark = needs_data
MEASURES = [("Cortex", "thickness"), ("Cortex", "volume"), ("Left-Cerebral-White-Matter", "volume"), ("ICV", "volume")]
# The forms that leave the brain and its skull as they are are tested as one.
CASES = {"outside": ("defaced", "zerobackground", "longneck", "negative")}
CASES |= {name: (name,) for name in ("stripped", "mp2ragebackground", "voxel05", "voxel15")}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    root, (head, brain) = tmp_path_factory.mktemp("forms"), load_head(DATA / "t1w", "sub-avanto07")
    for label, names in {"clean": (), **CASES}.items():
        image = head
        for name in names:
            image = FORMS[name](image, brain)
        make_dataset(root / "bids", {f"sub-{label}/anat/sub-{label}_T1w.nii": image})
    result = command(root / "bids", root / "out", "participant", "--no-surfaces")
    assert result.returncode == 0, result.stderr
    return root / "out"


@pytest.mark.parametrize("label", CASES)
def test_a_form_agrees_with_the_clean_scan(output, label):
    ratio = (morph(output, label) / morph(output, "clean"))[MEASURES]
    assert np.isnan(ratio["ICV", "volume"]) == (label == "stripped")
    if label == "voxel15":  # the next test has its cortex
        ratio = ratio.drop("Cortex", level="region")
    assert ratio.dropna().to_numpy() == pytest.approx(1, abs=0.02 if label == "voxel15" else 0.01)
    assert status(output, label)["state"] == "done"
    ids = nib.load(output / f"sub-{label}/anat/sub-{label}_desc-aparcaseg_dseg.nii.gz")
    left, right = (np.nonzero(np.asarray(ids.dataobj) == number)[0] for number in (17, 53))
    assert left.max() < right.min()


@pytest.mark.xfail(strict=True, reason="the aim is missed: the cortex reads over 2% thin and small")
@pytest.mark.parametrize("measure", ["thickness", "volume"])
def test_the_cortex_survives_voxels_of_one_and_a_half_millimetres(output, measure):
    ratio = morph(output, "voxel15") / morph(output, "clean")
    assert ratio["Cortex", measure] == pytest.approx(1, abs=0.02)


def test_surfaces_added_later_keep_the_volumes_and_the_mean_thickness(output, tmp_path):
    later = shutil.copytree(output / "sub-voxel15", tmp_path / "sub-voxel15").parent
    assert in_process(output.parent / "bids", later, "participant", "--participant-label", "voxel15") == 0
    before, after = morph(output, "voxel15"), morph(later, "voxel15")
    assert (status(later, "voxel15"), status(later, "voxel15", "surfaces")["state"]) == (
        status(output, "voxel15"),
        "done",
    )
    assert (("Cortex", "area") in before, after["Cortex", "area"] > 1e5) == (False, True)
    assert after["Cortex"][["volume", "thickness"]].to_numpy() == pytest.approx(
        before["Cortex"][["volume", "thickness"]].to_numpy(), rel=0.005
    )
    assert after["Left-Hippocampus", "volume"] == before["Left-Hippocampus", "volume"]
