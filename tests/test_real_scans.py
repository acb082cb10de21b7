"""The shipped models on real scans that they never trained on."""

from pathlib import Path

import accuracy
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import surfaces
from helpers import DATA, GLIOMA, command, in_process, morph, needs_data, read_tsv, status
from nibabel.processing import resample_from_to

from bids_app.anatomy import preindicator, screening
from bids_app.errors import UnusableScanError
from bids_app.image import registration
from bids_app.image.brainmask import strip_skull
from bids_app.image.conform import conform
from bids_app.io.images import load_volume
from bids_app.lesions.screening import check_contrast
from bids_app.lesions.segmentation import working_head
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import find_cards

pytestmark = needs_data
FREESURFER = DATA / "t1w" / "derivatives" / "freesurfer"
TEST_SPLIT = ["avanto10", "aomic01", "aomic02", "lemon01"]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    result = command(
        DATA / "t1w",
        folder,
        "participant",
        "--participant-label",
        *TEST_SPLIT,
        "--fs-subjects-dir",
        FREESURFER,
        "--atlas",
        "DKT",
        "Destrieux",
    )
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="module")
def boundary_scores(output):
    return pd.DataFrame(
        [accuracy.score(output, f"sub-{label}") | surfaces.score(output, f"sub-{label}") for label in TEST_SPLIT]
    )


@pytest.mark.parametrize(("kind", "least"), [("cortex", 0.91), ("wm", 0.95), ("subcortical", 0.87), ("parcels", 0.8)])
def test_dice_against_freesurfer(output, kind, least):
    assert np.mean([status(output, label, "freesurfer")["quality"][f"dice_{kind}"] for label in TEST_SPLIT]) >= least


@pytest.mark.parametrize("label", TEST_SPLIT)
def test_the_mask_keeps_freesurfers_cortex(output, label):
    mask = nib.load(output / f"sub-{label}/anat/sub-{label}_desc-brain_mask.nii.gz")
    reference = resample_from_to(nib.load(FREESURFER / f"sub-{label}/mri/aparc+aseg.mgz"), mask, order=0).get_fdata()
    assert mask.get_fdata()[reference >= 1000].mean() >= 0.995
    assert np.isnan(morph(output, label)["ICV", "volume"]) == (label == "lemon01")
    assert status(output, label)["state"] == "done"


@pytest.mark.parametrize("label", TEST_SPLIT)
def test_the_meshes_are_sound_and_unflagged(output, label):
    found = surfaces.soundness(output, Path(f"sub-{label}/anat/sub-{label}"))
    assert (found["flags"], found["euler"], found["folds"]) == ([], [2, 2], 0)
    assert found["surface_crossings"] < 0.01


def missed(figure):
    return pytest.mark.xfail(strict=True, reason=f"the aim is missed: {figure}")


@pytest.mark.parametrize(
    ("measure", "summary", "most"),
    [
        pytest.param("white_distance", "mean", 0.22, marks=missed("0.25 mm")),
        ("pial_distance", "mean", 0.28),
        ("parcel_area_percent", "mean", 6),
        pytest.param("parcel_thickness_error", "mean", 0.08, marks=missed("0.10 mm")),
        pytest.param("tissue_outside_ml", "max", 0.5, marks=missed("1.3 mL")),
    ],
)
def test_boundaries_lie_where_freesurfers_do(boundary_scores, measure, summary, most):
    assert boundary_scores[measure].agg(summary) <= most


@pytest.mark.parametrize("least", [0.8, pytest.param(0.85, marks=missed("0.83"))])
def test_thickness_follows_freesurfers_from_point_to_point(boundary_scores, least):
    assert boundary_scores["point_thickness_r"].mean() >= least


def test_the_total_area_is_freesurfers(boundary_scores):
    assert abs(boundary_scores["area_percent"].mean()) <= 2


@pytest.mark.parametrize(
    ("atlas", "least"),
    [("DK", 0.83), pytest.param("DK", 0.85, marks=missed("0.84")), ("DKT", 0.85), ("Destrieux", 0.72)],
)
def test_the_atlases_are_freesurfers(boundary_scores, atlas, least):
    assert boundary_scores[f"dice_{atlas}"].mean() >= least


def test_the_comparison_reaches_the_group_level(output):
    assert in_process(DATA / "t1w", output, "group") == 0
    table = (
        read_tsv(output / "group" / "agreement.tsv").query("by == 'all' and region == 'Cortex'").set_index("measure")
    )
    assert table.loc["thickness", "n"] == 3
    assert table.loc["thickness", "mean_abs_error"] < 0.06
    assert table.loc["hd95", "mean"] < 2


@pytest.mark.parametrize("path", sorted(DATA.glob("heads/sub-[fms]*/**/*.nii.gz")), ids=lambda path: path.name)
def test_awkward_heads_are_stripped_and_flair_is_told_from_t1w(path):
    scan, _ = conform(load_volume(path))
    found = strip_skull(scan, load_model(find_cards()["brainmask"]).network)
    assert 1.0e6 < found.mask.data.sum() < 1.9e6
    assert found.icv == pytest.approx(found.mask.data.sum(), rel=0.12)
    head, template = preindicator.rescale(scan, found.mask)[0], registration.load_template()
    brain = head.like(head.data * found.mask.data)
    ratio = screening.grey_over_white(brain, registration.register(brain, template), template)
    assert (ratio < screening.MAX_GREY_OVER_WHITE) == ("T1w" in path.name)
    head, share = working_head(scan, found.mask, "default")
    try:
        doubted = bool(check_contrast(head, share))
    except UnusableScanError:
        doubted = True
    assert doubted == ("T1w" in path.name)


def test_a_loose_strip_loses_its_leftovers_and_no_cortex():
    scan, _ = conform(load_volume(DATA / "t1w/sub-bert/anat/sub-bert_T1w.nii.gz"))
    mask = strip_skull(scan, load_model(find_cards()["brainmask"]).network).mask.on(scan.grid, "nearest").data
    assert mask[load_volume(FREESURFER / "sub-bert/mri/aparc+aseg.mgz").oriented(scan.affine).data >= 1000].all()
    assert mask[scan.data > 0.02].mean() < 0.97


def test_glioma_on_the_test_split(tmp_path):
    glioma = DATA / "glioma"
    subjects = read_tsv(glioma / "participants.tsv").query("split == 'test'")["participant_id"]
    options = "--raters", glioma / "derivatives" / "manual", "--participant-label", *subjects
    assert command(glioma, tmp_path, *GLIOMA, *options).returncode == in_process(glioma, tmp_path, "group") == 0
    dice = read_tsv(tmp_path / "group" / "rater_summary.tsv").set_index("measure").loc["dice"]
    assert (dice["n"], dice["mean"] > 0.875, dice["min"] > 0.7) == (12, True, True)


def test_little_is_called_tumour_in_multiple_sclerosis(tmp_path):
    (tmp_path / "filter.json").write_text('{"t1w": {"acquisition": "*"}}')
    result = command(DATA / "heads", tmp_path / "out", *GLIOMA, "--bids-filter-file", tmp_path / "filter.json")
    assert result.returncode == 0, result.stderr
    volumes = [read_tsv(path)["value"][0] for path in tmp_path.glob("out/sub-*/**/sub-*_lesion.tsv")]
    assert (len(volumes), max(volumes) < 1) == (3, True)


def test_white_matter_lesions_on_the_test_split(tmp_path):
    wmh, output = DATA / "wmh", tmp_path / "out"
    (tmp_path / "filter.json").write_text('{"t1w": {"acquisition": "*"}}')
    subjects = read_tsv(wmh / "participants.tsv").query("split == 'test'")["participant_id"]
    options = "--raters", wmh / "derivatives" / "manual", "--participant-label", *subjects
    options += "--lesions", "wmh", "--bids-filter-file", tmp_path / "filter.json"
    assert in_process(wmh, output, "participant", *options) == in_process(wmh, output, "group") == 0
    dice = read_tsv(output / "group" / "wmh_rater_scores.tsv")["dice"]
    assert (len(dice), dice.mean() > 0.7) == (3, True)
