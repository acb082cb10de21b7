"""What cannot be measured says so: the checks on phantoms, and the command on a real head that training never saw."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from faults import FAULTS
from helpers import DATA, command, make_dataset, morph, needs_data, read_tsv, status
from perturbations import Subject
from scipy import ndimage

from bids_app.anatomy import artefacts, damage
from bids_app.anatomy.withholding import regions_with
from bids_app.image.registration import load_template
from bids_app.schema import labels

PARCEL, OTHER_PARCEL = 1028, 2028


@pytest.fixture(scope="module")
def phantom():
    """The template's outline, with white matter inside one parcel a side, and a fourth ventricle."""
    template = load_template()
    mask = ndimage.binary_fill_holes(template.data > 0)
    left = np.arange(len(mask))[:, None, None] < len(mask) // 2
    white = ndimage.minimum_filter(mask, 9)
    ids = np.select([white & left, white, mask & left, mask], [2, 41, PARCEL, OTHER_PARCEL]).astype(np.int16)
    ids[94:102, 90:98, 40:48] = 15
    texture = 0.01 * np.random.default_rng(0).standard_normal(mask.shape, np.float32)
    image = np.select([ids == 15, white, mask], [0.25, 1, 0.7]).astype(np.float32) + texture * mask
    return template.like(image), template.like(mask), template.like(ids)


@pytest.mark.parametrize(
    ("code", "value", "label"), [(None, None, None), ("no_signal", 0, 0), ("saturated", 2, 2), ("cavity", 0.25, 0)]
)
def test_damage_is_named_and_spoils_only_what_it_touches(phantom, code, value, label):
    scan, mask, ids = (volume.like(volume.data.copy()) for volume in phantom)
    if code:
        scan.data[45:75, 100:130, 80:110], ids.data[45:75, 100:130, 80:110] = value, label
    faults = damage.find_damage(scan, mask, ids, np.eye(4))
    assert [fault.flag.code for fault in faults] == [code] * bool(code)
    for fault in faults:
        assert "Left-Cerebral-White-Matter" in fault.regions
        assert not {"Right-Cerebral-White-Matter", labels.NAMES[OTHER_PARCEL], "4th-Ventricle"} & {*fault.regions}


def test_zeros_in_all_csf_are_no_damage(phantom):
    scan, mask, ids = phantom
    assert not damage.find_damage(scan.like(scan.data * (ids.data != 15)), mask, ids, np.eye(4))


def test_a_wide_cavum_is_no_cavity(phantom):
    scan, mask, ids = (volume.like(volume.data.copy()) for volume in phantom)
    scan.data[86:111, 90:130, 85:110], ids.data[86:111, 90:130, 85:110] = 0.25, 0
    assert not damage.find_damage(scan, mask, ids, np.eye(4))


def test_an_emptied_cistern_is_no_damage(phantom):
    scan, mask, ids = (volume.like(volume.data.copy()) for volume in phantom)
    ids.data[50:70, 100:120, 80:100] = PARCEL
    scan.data[55:65, 105:115, 85:95] = ids.data[55:65, 105:115, 85:95] = 0
    assert not damage.find_damage(scan, mask, ids, np.eye(4))


def test_a_spoilt_parcel_spoils_the_sums_that_include_it():
    expected = {"ctx-lh-superiorfrontal", "Left-Frontal-Lobe", "Frontal-Lobe", "Left-Cerebral-Cortex", "Cortex"}
    assert set(regions_with([PARCEL])) == expected | {"BrainSegVol", "BrainSegVolNotVent", "TotalGrayVol"}


@pytest.mark.parametrize("shift", [(0, 30, 0), (12, -15, 9)])
def test_ghosting_follows_a_copy_in_any_direction_and_ignores_noise(shift):
    rng = np.random.default_rng(0)
    white = ndimage.gaussian_filter(rng.standard_normal((96,) * 3), 3) > 0
    classes, clean = np.where(white, labels.WHITE, labels.CORTEX), ndimage.gaussian_filter(0.7 + 0.3 * white, 0.5)
    found = [
        artefacts.ghosting(
            clean + strength * np.roll(clean, shift, (0, 1, 2)) + noise * rng.standard_normal(clean.shape),
            classes > 0,
            classes,
        )
        for strength, noise in ((0, 0.05), (0.15, 0.01), (0.3, 0.01))
    ]
    assert found[0] < artefacts.MAX_GHOSTING / 4 < found[1] < found[2]
    assert found[2] > artefacts.MAX_GHOSTING


@pytest.mark.parametrize(
    ("enhancement", "named", "flagged", "withheld"),
    [(0.0005, False, False, False), (0.0005, True, True, False), (0.005, True, True, True), (0.03, False, True, True)],
)
def test_a_contrast_agent_is_known_by_name_or_by_sight(enhancement, named, flagged, withheld):
    faults = artefacts.artefact_faults({"ghosting": 0, "enhancement": enhancement}, named_enhanced=named)
    assert (bool(faults), any("Cortex" in fault.regions for fault in faults)) == (flagged, withheld)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    root, scans = tmp_path_factory.mktemp("faults"), DATA / "t1w"
    subject = Subject(
        scans / "sub-avanto05/anat/sub-avanto05_T1w.nii.gz",
        scans / "derivatives/freesurfer/sub-avanto05/mri/aparc+aseg.mgz",
    )
    images = {name: FAULTS[name](subject) for name in ("reversed", "capped", "cavity", "motion")}
    images |= {"clean": subject.image(subject.data), "chinup": subject.posed(pitch=35)}
    make_dataset(root / "bids", {f"sub-{name}/anat/sub-{name}_T1w.nii": image for name, image in images.items()})
    real = DATA / "wmh/sub-ljubljana07/anat/sub-ljubljana07_ce-gad_T1w.nii.gz"
    make_dataset(root / "bids", {"gadolinium": real.read_bytes()})
    assert command(root / "bids", root / "out", "participant", "--no-surfaces").returncode == 1
    return root / "out"


@needs_data
@pytest.mark.parametrize(("label", "cause"), [("reversed", "front and back are reversed"), ("capped", "are capped")])
def test_a_scan_that_spoils_everything_is_refused_with_the_cause(output, label, cause):
    assert cause in status(output, label)["error"]


@needs_data
@pytest.mark.parametrize(
    ("label", "code", "spoilt", "kept"),
    [
        ("cavity", "cavity", "Left-Hippocampus", "Right-Hippocampus"),
        ("motion", "ghosting", "Left-Thalamus", None),
        ("gadolinium", "enhancement", "Cortex", None),
    ],
)
def test_a_fault_is_flagged_with_its_cause_and_its_regions_are_withheld(output, label, code, spoilt, kept):
    assert status(output, label)["flag_codes"][0] == code
    assert morph(output, label)[spoilt].isna().all()
    assert morph(output, label)[kept].notna().all() if kept else morph(output, label).isna().all()


@needs_data
def test_a_head_with_its_chin_up_has_the_same_numbers(output):
    ratio = morph(output, "chinup") / morph(output, "clean")
    deep = [(f"{side}-{name}", "volume") for side in ("Left", "Right") for name in ("Hippocampus", "Thalamus")]
    assert ratio[deep].to_numpy() == pytest.approx(1, abs=0.025)
    assert ratio["Cortex", "thickness"] == pytest.approx(1, abs=0.01)
    assert status(output, "chinup")["state"] == status(output, "clean")["state"] == "done"


@needs_data
def test_what_is_withheld_stays_so_on_the_surfaces_and_in_other_atlases(output, tmp_path):
    for label in ("cavity", "motion"):
        shutil.copytree(output / f"sub-{label}", tmp_path / f"sub-{label}")
    options = "--participant-label", "cavity", "motion", "--atlas", "DKT"
    assert command(output.parent / "bids", tmp_path, "participant", *options).returncode == 0
    before, after = morph(output, "cavity"), morph(tmp_path, "cavity")
    assert after[before.index].isna().equals(before.isna())
    assert after[["ctx-lh-entorhinal", "BrainSegVol"]].isna().all()
    assert after["ctx-rh-entorhinal"].notna().all()
    kept = (after / before).xs("volume", level="measure").filter(like="ctx-lh-").dropna()
    assert (len(kept) > 10, kept.to_numpy()) == (True, pytest.approx(1, abs=0.15))
    maps = [
        nib.load(tmp_path / f"sub-cavity/anat/sub-cavity_hemi-{own}_space-fsaverage5_area.shape.gii") for own in "LR"
    ]
    assert [np.isnan(own.agg_data()).mean() for own in maps] == [1, 0]
    other = read_tsv(tmp_path / "sub-cavity/anat/sub-cavity_seg-DKT_morph.tsv").groupby("region")["value"].count()
    assert (other.filter(like="ctx-lh").max(), other.filter(like="ctx-rh").min()) == (0, 3)
    assert "need a scan that gives thickness" in status(tmp_path, "motion", "surfaces")["error"]
