"""White-matter lesions in simulated FLAIR scans, through the command, and their measures on phantoms."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import torch
from browsers import ChromiumTab, open_report, pixels, press, rows_of
from helpers import BIN, in_process, lesion_ml, make_dataset, nifti, read_tsv, status
from nibabel import affines, orientations
from phantoms import as_flair
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_app.io.images import load_volume
from bids_app.io.results import read_results
from bids_app.io.status import read_status, status_path, write_status
from bids_app.lesions import extent, screening, wmh
from bids_app.networks.cards import find_cards, read_card
from bids_app.stats.overlap import dice
from bids_app.stats.raters import lesion_f1
from bids_app.training import flair_synthesis, grafts, hosts
from bids_app.volume import Volume

BOTH = "simulated1"  # has the demo's T1w, which is the same head
MOVED = affines.from_matvec(Rotation.from_rotvec([0.1, 0, -0.08]).as_matrix(), [9, -6, 5])
TABLE = "label-WMH_lesion"


def name_of(label, ending="FLAIR"):
    return f"sub-{label}/anat/sub-{label}_{ending}.nii.gz"


def mask_of(output, label, kind="WMH"):
    return nib.as_closest_canonical(nib.load(output / name_of(label, f"label-{kind}_mask"))).get_fdata() > 0


@pytest.fixture(scope="module")
def truth(demo):
    """In the left hemisphere: a band along the back of the ventricle, and a deep frontal lesion."""
    ids = load_volume(demo / "derivatives" / name_of(BOTH, "desc-aparcaseg_dseg"))
    wall, (x, y, z) = ndimage.distance_transform_edt(ids.data != 4), np.ogrid[:170, :206, :174]
    band = (ids.data == 2) & (wall < 6) & (y < 85) & (z > 85) & (x < 72)
    room = ndimage.uniform_filter((ids.data == 2).astype(np.float32), 11) * (wall > 17) * (y > 120)
    centre = np.unravel_index(room.argmax(), room.shape)
    spot = (x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2 < 4.5**2
    return ids.like(band), ids.like(spot)


@pytest.fixture(scope="module")
def run(head, truth, demo, tmp_path_factory):
    """One person has a T1w and a tumour, and is run with both kinds. The other's FLAIR is stripped and z-scored."""
    root, lesions = tmp_path_factory.mktemp("wmh"), truth[0].data | truth[1].data
    shutil.copytree(demo / f"derivatives/sub-{BOTH}", root / f"out/sub-{BOTH}")
    ill, flair = (as_flair(head, tumour=tumour, lesions=lesions)[0] for tumour in (True, False))
    brain = load_volume(root / "out" / name_of(BOTH, "desc-brain_mask")).on(flair.grid).data > 0.9
    z_scores = ((flair.data - flair.data[brain].mean()) / flair.data[brain].std() * brain).astype(np.float32)
    images = {
        name_of(BOTH): nib.Nifti1Image(ill.data, MOVED @ ill.affine),
        name_of("alone"): nifti(flair, z_scores).as_reoriented(orientations.axcodes2ornt("SLP")),
    }
    bids = make_dataset(root / "bids", images)
    (bids / name_of(BOTH, "T1w")).symlink_to(demo / "bids" / name_of(BOTH, "T1w"))
    drawn = (head.like(lesions).on(flair.grid).data > 0.45).astype(np.uint8)
    places = {BOTH: MOVED @ flair.affine, "alone": flair.affine}
    make_dataset(
        root / "rater", {name_of(own, "label-WMH_mask"): nib.Nifti1Image(drawn, places[own]) for own in places}
    )
    options = "participant", "--lesions", "wmh", "glioma", "--raters", root / "rater"
    assert in_process(bids, root / "out", *options) == in_process(bids, root / "out", "group") == 0
    return bids, root / "out", drawn > 0


@pytest.mark.parametrize("label", [BOTH, "alone"])
def test_the_lesions_are_found_on_the_scans_own_grid(run, truth, label):
    bids, output, drawn = run
    source = nib.load(bids / name_of(label))
    for ending in ("label-WMH_mask", "label-WMH_probseg", "desc-wmhbrain_mask"):
        image = nib.load(output / name_of(label, ending))
        assert (image.shape, np.allclose(image.affine, source.affine, atol=1e-4)) == (source.shape, True)
    assert dice(mask_of(output, label), drawn) > 0.8
    row = read_tsv(output / "group/wmh.tsv").set_index("scan").loc[f"sub-{label}"]
    assert row["volume_ml"] == pytest.approx(mask_of(output, label).sum() * 3 / 1000, rel=1e-4)
    assert row["volume_ml"] == pytest.approx(row["periventricular_ml"] + row["deep_ml"], rel=1e-4)
    assert row["deep_ml"] == pytest.approx(truth[1].data.sum() / 1000, abs=0.15)
    scores = read_tsv(output / "group/wmh_rater_scores.tsv").set_index("scan").loc[f"sub-{label}"]
    assert scores["dice"] == pytest.approx(dice(mask_of(output, label), drawn), abs=1e-3)


def test_a_tumour_is_not_counted_and_lesions_are_no_tumour(run):
    output = run[1]
    assert (lesion_ml(output, BOTH) > 20, lesion_ml(output, "alone")) == (True, 0)
    assert lesion_ml(output, BOTH, TABLE) == pytest.approx(lesion_ml(output, "alone", TABLE), rel=0.15)
    assert [status(output, own, "WMH")["flag_codes"] for own in (BOTH, "alone")] == [["tumour_excluded"], []]


def test_the_lobes_add_up_and_need_a_t1w(run, truth):
    table = read_tsv(run[1] / "group/wmh.tsv").set_index("scan")
    lobes = table[[f"{name}_ml" for name in ("frontal", "parietal", "temporal", "occipital", "infratentorial")]]
    assert lobes.loc["sub-alone"].isna().all()
    assert lobes.loc[f"sub-{BOTH}"].sum() == pytest.approx(table.loc[f"sub-{BOTH}", "volume_ml"], rel=1e-4)
    assert lobes.loc[f"sub-{BOTH}", "frontal_ml"] == pytest.approx(truth[1].data.sum() / 1000, abs=0.2)
    assert lobes.loc[f"sub-{BOTH}"].idxmax() == "parietal_ml"


def test_the_outputs_are_valid_bids(run):
    result = subprocess.run([BIN / "bids-validator-deno", run[1]], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_either_kind_alone_finds_nothing_left_to_do(run, capsys):
    for kind in ("wmh", "glioma"):
        assert in_process(*run[:2], "participant", "--lesions", kind, "--dry-run") == 0
        assert "\tuse\t" not in capsys.readouterr().out


def test_a_tumour_that_was_found_later_is_flagged(run, tmp_path):
    prefix = Path(f"sub-{BOTH}/anat/sub-{BOTH}")
    shutil.copytree(run[1] / prefix.parent, tmp_path / prefix.parent)
    record = read_status(path := status_path(tmp_path, prefix, "WMH"))
    write_status(replace(record.flagged([]), provenance=record.provenance | {"options": {"FLAIR": None}}), path)
    assert [flag.code for flag in read_results(tmp_path, prefix, "WMH").status.flags] == ["tumour_counted"]


def test_a_corrected_mask_replaces_the_networks(run, tmp_path):
    bids, output = run[0], shutil.copytree(run[1], tmp_path / "out")
    options = "--participant-label", "alone", "--lesions", "wmh", "--derivatives", bids.parent / "rater"
    assert in_process(bids, output, "participant", *options) == 0
    assert np.array_equal(mask_of(output, "alone"), run[2])
    assert lesion_ml(output, "alone", TABLE) == pytest.approx(run[2].sum() * 3 / 1000, rel=1e-4)


def test_the_shipped_model_can_be_fine_tuned(run, tmp_path):
    options = "--task", "wmh", "--labels", run[0].parent / "rater", "--steps", 1, "--validation-label", "alone"
    assert in_process(run[0], tmp_path, "train", *options, "--fine-tune") == 0
    card = read_card(tmp_path / "wmh.json")
    assert card["parent"]["sha256"] == read_card(find_cards()["wmh"])["sha256"]
    assert card["validation_accuracy"]["wmh_dice"] > 0.8
    assert np.nextafter(0.0, 1.0) * 2 > 0  # the caller's process has its denormal numbers back


def test_painted_lesions_are_bright_lie_in_white_matter_and_keep_their_volume_in_slices(demo):
    host = hosts.labelled_host(demo / "derivatives" / name_of(BOTH, "desc-aparcaseg_dseg"))
    rng, true, taught = np.random.default_rng(0), 0, 0
    for _ in range(12):
        flair_synthesis.paint(rng, patch := host.patch(rng, "white"))
        normal = patch.image.clone()
        grafts.add_lesions(rng, patch, hosts.Shapes([]), 1)
        assert (patch.white[patch.lesion > 0] > 0.5).all()
        assert (patch.lesion > 0.5).sum() < 200 or (patch.image - normal)[patch.lesion > 0.5].median() > 0.1
        image, targets = flair_synthesis.scanned(rng, patch, slice_mm=1, painted=True)
        assert torch.isfinite(image).all()
        true, taught = true + patch.lesion.sum(), taught + targets[..., wmh.LESION].sum()
    assert (true > 5000, float(taught / true)) == (True, pytest.approx(1, abs=0.1))


def test_periventricular_ends_at_10_mm_on_any_grid():
    ventricles, lesion = np.zeros((60, 40, 40), bool), np.zeros((120, 40, 8), bool)
    ventricles[:20], lesion[40:80, 10:20, 3:5] = True, True  # 20 mm deep, from the wall
    thick = Volume(lesion, affines.from_matvec(np.diag([0.5, 1, 5]), [-0.25, 0, 2]))
    assert list(extent.depth_rows(thick, Volume(ventricles, np.eye(4)))["value"]) == pytest.approx([1, 1])
    assert extent.depth_rows(thick, Volume(ventricles & False, np.eye(4)))["value"].isna().all()
    assert list(extent.depth_rows(thick.like(lesion & False), Volume(ventricles, np.eye(4)))["value"]) == [0, 0]


@pytest.mark.parametrize(
    ("kept", "cut"),
    [(np.s_[:, :, :-7], False), (np.s_[:, :, :-32], True), (np.s_[:, :, 32:], False), (np.s_[32:], True)],
)
def test_a_brain_is_cut_unless_it_lacks_only_its_vertex_or_its_base(kept, cut):
    x, y, z = np.ogrid[-70:71, -85:86, -70:71]
    brain = Volume(((x / 70) ** 2 + (y / 85) ** 2 + (z / 70) ** 2 < 1)[kept], np.eye(4))
    assert [flag.code for flag in screening.cautions(brain.like(brain.data & False), brain)] == ["cut_brain"] * cut


def test_a_tumour_takes_its_halo_and_spares_separate_lesions():
    tumour, probability = np.zeros((80, 30, 9), bool), np.zeros((80, 30, 9), np.float32)
    tumour[:10, :10], probability[10:60, :10], probability[:8, 18:22] = True, 1, 1
    zone = wmh.tumour_zone(Volume(probability, np.eye(4)), Volume(tumour, np.eye(4)))
    assert (zone[:30, :10].all(), zone[30:].any(), zone[:, 18:].any()) == (True, False, False)


def test_lesion_f1_counts_lesions_not_voxels():
    found, true = np.zeros((2, 30, 3, 3), bool)
    found[[0, 1, 2, 10, 20]], true[[2, 3, 15]] = True, True  # one of three is true, and one of two is found
    assert lesion_f1(found, true) == pytest.approx(2 / (3 + 2))
    assert (lesion_f1(found, ~found & true), lesion_f1(found & False, true & False)) == (0, 1)


def test_both_reports_and_the_methods_have_both_kinds(run, page):
    output = run[1]
    open_report(page, output / f"sub-{BOTH}.html", f"sub-{BOTH}_WMH")
    assert f"of {lesion_ml(output, BOTH, TABLE):.2f} mL in all" in page.inner_text("#states")
    assert "Tumour of" in page.inner_text("#states")
    section = page.locator(f"#sub-{BOTH}_WMH")
    assert len(rows_of(section.locator("[data-table=wmh]"))) == 8
    assert section.locator(".legend").inner_text().split("\n") == ["White-matter lesions", "Tumour"]
    before = pixels(axial := section.locator("[data-plane=Axial]"))
    press(page, "w")
    assert np.argwhere((pixels(axial) != before).any(axis=2))[:, 1].max() < before.shape[1] / 2  # on the left

    ChromiumTab(page).open(output / "group.html")
    page.click("#scans .name:text-is('sub-alone_FLAIR')")
    assert f"White-matter lesions: {lesion_ml(output, 'alone', TABLE):.1f} mL" in page.inner_text("#reason")
    assert page.locator("#picture img").count() == 2
    assert rows_of(page.locator("[data-table=wmh]"))[0][2] == f"{lesion_ml(output, 'alone', TABLE):.2f}"
    methods = (output / "group/methods.txt").read_text()
    assert "registration to the T1-weighted scan in 1 of the 2 scans" in methods
    assert ("DeCarli C" in methods, "Kuijf HJ" in methods, "STAPLE" in methods) == (True, True, False)
