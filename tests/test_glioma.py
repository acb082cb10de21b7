"""One run with --lesions over simulated FLAIR scans and three raters, through the command."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import ants
import nibabel as nib
import numpy as np
import pytest
from browsers import ChromiumTab, open_report, pixels, rows_of
from helpers import BIN, GLIOMA, command, in_process, lesion_ml, make_dataset, nifti, read_tsv, status
from nibabel import affines, orientations
from phantoms import as_flair
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_app.io.images import load_volume
from bids_app.io.status import read_status, status_path, write_status
from bids_app.networks.cards import find_cards, read_card
from bids_app.runner.records import flag_lesions
from bids_app.schema.labels import WHOLE_BRAIN

BOTH = "simulated1"  # has the demo's T1w, which is the same head
MOVED = affines.from_matvec(Rotation.from_rotvec([0.1, 0, -0.08]).as_matrix(), [9, -6, 5])
RATERS = ("careful", "generous", "<b>=tight")


def name_of(label, ending="FLAIR"):
    return f"sub-{label}/anat/sub-{label}_{ending}.nii.gz"


@pytest.fixture(scope="module")
def run(head, glioma, demo, tmp_path_factory):
    root, (flair, tumour) = tmp_path_factory.mktemp("glioma"), glioma
    shutil.copytree(demo / f"derivatives/sub-{BOTH}", root / f"out/sub-{BOTH}")
    brain = load_volume(root / "out" / name_of(BOTH, "desc-brain_mask")).on(flair.grid).data > 0.9
    z_scores = ((flair.data - flair.data[brain].mean()) / flair.data[brain].std() * brain).astype(np.float32)
    images = {
        BOTH: nib.Nifti1Image(flair.data, MOVED @ flair.affine),
        "stripped": nifti(flair, z_scores).as_reoriented(orientations.axcodes2ornt("SLP")),
        "healthy": nifti(as_flair(head, tumour=False)[0]),
        "astray": nifti(flair),
        "t1": nifti(head),
    }
    bids = make_dataset(root / "bids", {name_of(label): image for label, image in images.items()})
    (bids / name_of(BOTH, "T1w")).symlink_to(demo / "bids" / name_of(BOTH, "T1w"))
    (bids / "participants.tsv").write_text(f"participant_id\nsub-{BOTH}\n")
    drawn = tumour.data, ndimage.maximum_filter(tumour.data, (3, 3, 1)), ndimage.minimum_filter(tumour.data, (3, 1, 1))
    places = {BOTH: MOVED, "stripped": np.eye(4), "astray": affines.from_matvec(np.eye(3), [0, 400, 0])}
    for rater, mask in zip(RATERS, drawn, strict=True):
        masks = {label: nib.Nifti1Image(mask, move @ tumour.affine) for label, move in places.items()}
        masks["healthy"] = nifti(tumour, 0 * mask)
        make_dataset(root / rater, {name_of(label, "label-L_mask"): image for label, image in masks.items()})
    result = command(bids, root / "out", *GLIOMA, "--raters", *(root / rater for rater in RATERS))
    return root / "out", result, command(bids, root / "out", "group")


@pytest.mark.parametrize("label", [BOTH, "stripped"])
def test_the_tumour_is_found_on_the_scans_own_grid(run, glioma, label):
    source = nib.load(run[0].parent / "bids" / name_of(label))
    mask, probability = (nib.load(run[0] / name_of(label, f"label-L_{kind}")) for kind in ("mask", "probseg"))
    for image in (mask, probability):
        assert image.shape == source.shape
        assert np.allclose(image.affine, source.affine, atol=1e-4)
    assert probability.get_fdata()[mask.get_fdata() > 0].min() > 0.5
    assert lesion_ml(run[0], label) == pytest.approx(mask.get_fdata().sum() * 3 / 1000)
    found, true = nib.as_closest_canonical(mask).get_fdata(), glioma[1].data
    assert 2 * (found * true).sum() / (found.sum() + true.sum()) > 0.85


def test_a_healthy_head_has_no_tumour(run):
    assert lesion_ml(run[0], "healthy") == 0
    assert set(read_tsv(run[0] / "sub-healthy/anat/sub-healthy_desc-raters_agreement.tsv")["dice"]) == {1}


def test_a_t1w_named_flair_and_a_mask_of_another_place_are_refused(run):
    output, result, _ = run
    assert result.returncode == 1
    assert "not FLAIR" in status(output, "t1", "FLAIR")["error"]
    assert "sub-astray_label-L_mask.nii.gz: the mask does not overlap" in result.stderr
    assert lesion_ml(output, "astray") > 20
    assert "no scores against the raters: sub-astray." in run[2].stderr
    assert "in no statistic: sub-t1." in run[2].stderr


def test_the_touched_regions_are_listed_and_flagged(run):
    output = run[0]
    touched = set(read_tsv(output / f"sub-{BOTH}/anat/sub-{BOTH}_desc-regions_lesion.tsv")["region"])
    assert {"Right-Cerebral-White-Matter", "Right-Frontal-Lobe"} <= touched
    assert not [name for name in touched if "Left" in name or "-lh-" in name or "Occipital" in name]
    assert "Right-Frontal-Lobe" in status(output, BOTH)["flags"][0]
    assert set(read_tsv(output / "group/morph_long.tsv").query("lesion")["region"]) == touched | set(WHOLE_BRAIN)


def test_a_t1w_measured_anew_says_that_the_lesion_is_no_longer_placed(run, tmp_path):
    output, prefix = shutil.copytree(run[0], tmp_path / "out"), Path(f"sub-{BOTH}/anat/sub-{BOTH}")
    record = read_status(status_path(output, prefix))
    write_status(replace(record, provenance=record.provenance | {"source_sha256": "new"}), status_path(output, prefix))
    flag_lesions(output, prefix)
    assert status(output, BOTH)["flag_codes"] == ["lesion_unplaced"]


def test_ants_takes_the_lesion_to_its_true_place_in_the_t1w(run, glioma):
    t1w, lesion = (ants.image_read(str(run[0] / name_of(BOTH, end))) for end in ("desc-brain_mask", "label-L_mask"))
    transform = run[0] / f"sub-{BOTH}/anat/sub-{BOTH}_from-FLAIR_to-T1w_mode-image_xfm.mat"
    moved = ants.apply_transforms(t1w, lesion, [str(transform)]).numpy()
    expected = np.multiply(ndimage.center_of_mass(lesion.numpy()), [1, 1, 3]) + np.array([0, 0, 1])
    assert ndimage.center_of_mass(moved) == pytest.approx(expected, abs=1)


def test_the_consensus_is_the_raters_alone(run, glioma):
    consensus = nib.load(run[0] / name_of(BOTH, "label-L_desc-staple_mask")).get_fdata()
    assert np.array_equal(consensus, glioma[1].data)
    table = read_tsv(run[0] / f"sub-{BOTH}/anat/sub-{BOTH}_desc-raters_agreement.tsv").set_index("rater")
    assert table.loc["generous", "specificity"] < 1 == pytest.approx(table.loc["generous", "sensitivity"], abs=1e-3)
    assert table.loc[RATERS[2], "sensitivity"] == pytest.approx(table.loc[RATERS[2], "tpf"], abs=0.01)


def test_the_outputs_are_valid_bids(run):
    result = subprocess.run([BIN / "bids-validator-deno", run[0]], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_subject_reports_show_the_tumour_and_the_raters(run, page):
    open_report(page, run[0] / f"sub-{BOTH}.html")
    assert f"Tumour of {lesion_ml(run[0], BOTH):.1f} mL on the right, touching the right" in page.inner_text("#states")
    assert "tumour" in page.locator("[data-table=regions] [data-region=Right-Frontal-Lobe]").inner_text()
    assert [row[0] for row in rows_of(page.locator("[data-table=raters]"))] == [*RATERS, "model"]
    assert "STAPLE" in page.inner_text("#references")
    assert "Nyúl" not in page.inner_text("main")
    t1w, flair = (page.locator(f"#sub-{BOTH}{ending} .viewer") for ending in ("", "_FLAIR"))
    t1w.locator("input[type=range][aria-label^=Axial]").fill(
        flair.locator("[aria-label='Axial slice'][type]").input_value()
    )
    for viewer, key in ((t1w, "g"), (flair, "g"), (flair, "r")):  # each outline lies to the right and to the front
        before = pixels(axial := viewer.locator("[data-plane=Axial]"))
        viewer.locator(f"[data-key={key}]").click()
        down, across = np.argwhere((pixels(axial) != before).any(axis=2)).mean(axis=0) / before.shape[:2]
        assert (down < 0.45, across > 0.6) == (True, True)


@pytest.mark.parametrize(("label", "words"), [("healthy", "Tumour: none found."), ("stripped", "mL on the right.")])
def test_the_side_needs_no_t1w_and_none_found_is_said(run, page, label, words):
    open_report(page, run[0] / f"sub-{label}.html")
    assert words in page.inner_text("#states")


def test_the_group_report_shows_the_raters(run, page):
    assert run[2].returncode == 0, run[2].stderr
    ChromiumTab(page).open(run[0] / "group.html")
    assert "the raters' variability for Dice" in page.inner_text(".verdict")
    assert RATERS[2] in page.inner_text("[data-table=rater_summary]")
    assert len(rows_of(page.locator("[data-table=rater_tests]"))) == 6 * 6
    assert (page.inner_text("#name"), page.locator("#picture img").count()) == ("sub-t1_FLAIR", 1)  # it failed


def test_flair_is_left_alone_without_the_flag(run, tmp_path):
    result = command(run[0].parent / "bids", tmp_path / "out", "participant", "--participant-label", "healthy")
    assert (result.returncode, "--lesions glioma" in result.stderr) == (18, True)
    assert not (tmp_path / "out").exists()


def train(run, bundle, *options):
    bids, labels = run[0].parent / "bids", run[0].parent / RATERS[0]
    options += "--task", "glioma", "--labels", labels, "--steps", 1, "--participant-label", BOTH, "stripped"
    assert in_process(bids, bundle, "train", *options) == 0
    return read_card(bundle / "glioma.json")


def test_the_shipped_model_can_be_fine_tuned(run, tmp_path):
    card = train(run, tmp_path, "--fine-tune")
    assert card["parent"]["sha256"] == read_card(find_cards()["glioma"])["sha256"] != card["sha256"]
    assert card["validation_accuracy"]["tumour_dice"] > 0.8


def test_the_papers_recipe_trains_and_its_bundle_is_used(run, tmp_path, caplog):
    bids, card = run[0].parent / "bids", train(run, tmp_path / "bundle", "--recipe", "paper")
    assert card["statistics"]["p1"] < card["statistics"]["p50"] < card["statistics"]["p99"]
    options = "--model", tmp_path / "bundle", "--participant-label", "stripped", "--raters", bids.parent / RATERS[0]
    assert command(bids, tmp_path / "out", *GLIOMA, *options).returncode == 0
    provenance = status(tmp_path / "out", "stripped", "FLAIR")["provenance"]
    assert (provenance["models"]["glioma"], provenance["normalisation"]) == (card["sha256"], "nyul")
    assert in_process(bids, tmp_path / "out", "group") == 0
    assert "With one rater" in caplog.text
    assert list(read_tsv(tmp_path / "out/group/lesions.tsv")["state"]).count("missing") == 4
