"""The parts of the glioma path, on phantoms with known answers."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK
import torch
from helpers import nifti
from nibabel import affines, orientations
from scipy import ndimage, stats
from scipy.spatial.transform import Rotation

from bids_app.errors import UnusableScanError
from bids_app.image.registration import load_template, resample
from bids_app.image.rigid import register_rigidly
from bids_app.io.masks import load_mask
from bids_app.lesions import extent, standardisation
from bids_app.lesions.segmentation import lesion_mask, tumour_probability
from bids_app.lesions.staple import staple
from bids_app.lesions.symmetry import find_reflection
from bids_app.networks.bundle import build_network
from bids_app.stats import raters
from bids_app.training.korfiatis import KorfiatisTask
from bids_app.volume import Grid, Volume

RADIUS = np.linalg.norm(np.indices((40, 40, 40)) - 19.5, axis=0)
TURN = affines.from_matvec(Rotation.from_rotvec([9, -7, 12], degrees=True).as_matrix(), [6, -9, 4])


def ball(radius, spacing=(1, 1, 1)):
    return Volume(radius > RADIUS, np.diag([*spacing, 1.0]))


@pytest.mark.parametrize("seed", range(6))
def test_staple_equals_simpleitks(seed):
    rng = np.random.default_rng(seed)
    wobbles = (25 * ndimage.gaussian_filter(rng.standard_normal(RADIUS.shape), 3) for _ in range(2 + seed))
    masks = [RADIUS + wobble < rng.uniform(9, 13) for wobble in wobbles]
    theirs = SimpleITK.STAPLEImageFilter()
    probability = theirs.Execute([SimpleITK.GetImageFromArray(mask.astype(np.uint8)) for mask in masks])
    ours = staple(masks)
    assert np.allclose(ours.probability, SimpleITK.GetArrayFromImage(probability), atol=1e-3)
    assert ours.sensitivity == pytest.approx(theirs.GetSensitivity(), abs=1e-4)
    assert ours.specificity == pytest.approx(theirs.GetSpecificity(), abs=1e-4)


def test_staple_recovers_known_error_rates():
    rng, truth = np.random.default_rng(0), RADIUS < 15
    rates = [(0.95, 0.99), (0.8, 0.97), (0.9, 0.9), (0.7, 0.995)]
    found = staple([rng.random(truth.shape) < np.where(truth, p, 1 - q) for p, q in rates])
    assert np.transpose([found.sensitivity, found.specificity]) == pytest.approx(np.array(rates), abs=0.012)


@pytest.mark.parametrize(
    ("radii", "expected"), [((0, 0, 0), 0), ((9, 9, 9), 9), ((9, 9, 0), 9), ((9, 0, 0), 0), ((9, 0), 9)]
)
def test_staple_copes_with_empty_and_equal_masks(radii, expected):
    consensus = staple([ball(radius).data for radius in radii])
    assert np.isfinite(consensus.probability).all()
    assert np.array_equal(consensus.mask, ball(expected).data)


def test_scores_of_nested_balls():
    small, large = ball(8, (1, 1, 2)), ball(12, (1, 1, 2))
    a, b = small.data.sum(), large.data.sum()
    expected = {"dice": 2 * a / (a + b), "jaccard": a / b, "tpf": 1, "fpf": b / a - 1, "volume_error_ml": (b - a) / 500}
    assert {name: raters.score_mask(large, small)[name] for name in expected} == pytest.approx(expected)
    assert raters.score_mask(ball(12), ball(8))["hd95"] == pytest.approx(4, abs=0.6)


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"), [(0, 8, (0, 0, 374)), (8, 0, (0, np.nan, 374)), (0, 0, (1, np.nan, 0))]
)
def test_a_miss_counts_as_a_miss(ours, theirs, expected):
    scores = raters.score_mask(ball(ours), ball(theirs))
    assert (scores["dice"], scores["tpf"], scores["hd95"]) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("model", "within"), [(0.88, True), (0.7, False), (0.99, True)])
def test_the_raters_tables_equal_scipys(model, within):
    rng = np.random.default_rng(0)
    dice = {name: rng.normal(mean, 0.01, 12) for name, mean in {"a": 0.95, "b": 0.85, "model": model}.items()}
    scores = pd.DataFrame(dice).rename_axis("scan").reset_index().melt("scan", var_name="rater", value_name="dice")
    scores = scores.assign(**dict.fromkeys(("jaccard", "tpf"), scores["dice"]))
    scores = scores.assign(
        **dict.fromkeys(("fpf", "hd95", "abs_volume_error_ml", "volume_error_ml"), 1 - scores["dice"])
    )
    own, summary = dice["model"], raters.summarise(scores).set_index(["measure", "rater"])
    expected = [12, own.mean(), own.std(ddof=1), own.max(), own.min(), *np.percentile(own, [50, 25, 75])]
    assert list(summary.loc["dice", "model"]) == pytest.approx(expected)
    tests = raters.pairwise_tests(scores).set_index(["measure", "first", "second"])
    assert tests.loc[("dice", "b", "model"), "p"] == pytest.approx(stats.wilcoxon(dice["b"], own).pvalue)
    assert set(raters.variability(scores)["within"]) == {within}


@pytest.mark.parametrize("seed", range(4))
def test_nyul_puts_any_scanners_percentiles_on_the_landmarks(seed):
    rng = np.random.default_rng(seed)
    scanners = [rng.uniform(1, 900) * rng.gamma(30, size=20_000) ** rng.uniform(0.7, 1.5) for _ in range(4)]
    landmarks = standardisation.learn_landmarks(scanners[1:])
    mapped = standardisation.standardise(scanners[0], scanners[0], "nyul", landmarks)
    assert np.percentile(mapped, standardisation.PERCENTILES) == pytest.approx(list(landmarks.values()), abs=1e-3)
    assert stats.spearmanr(mapped, scanners[0])[0] > 0.9999


def test_a_large_tumour_moves_nyuls_scale_but_hardly_the_white_matters():
    healthy = np.random.default_rng(0).normal(300, 30, 50_000)
    ill = np.concatenate([healthy[:-5000], healthy[-5000:] + 200])
    landmarks, bright = standardisation.learn_landmarks([healthy]), np.array([420.0])
    moved = {
        form: np.divide(
            *(standardisation.standardise(bright, values, form, landmarks)[0] - 1 for values in (ill, healthy))
        )
        for form in ("wm", "nyul")
    }
    assert moved["nyul"] < 0.5 < 0.85 < moved["wm"] < 1.05


def test_the_midline_of_a_turned_brain_is_found():
    template = load_template().at_spacing(2)
    turned = resample(template, TURN, template.grid.widened(8))
    found = find_reflection(turned.like(turned.data / np.median(turned.data[turned.data > 10])))
    points = [(40, 0, 0), (-30, 50, 20), (0, -80, -20)]
    true = TURN @ np.diag([-1, 1, 1, 1]) @ np.linalg.inv(TURN)
    assert np.abs(affines.apply_affine(found - true, points)).max() < 1


def test_two_contrasts_are_registered_whatever_their_headers_say():
    t1w = load_template().at_spacing(2)
    flair = resample(t1w, TURN, t1w.grid.widened(8))
    oblique = affines.from_matvec(Rotation.from_rotvec([0.15, 0, 0]).as_matrix(), [80, 0, -60])
    flair = Volume(
        np.interp(flair.data / t1w.data.max(), [0, 0.3, 0.65, 0.9], [0, 0.2, 1.2, 0.9]), oblique @ flair.affine
    )
    points = [(40, 0, 0), (-30, 50, 20), (0, -80, -20)]
    moved = affines.apply_affine(register_rigidly(flair, t1w) @ oblique @ TURN, points)
    assert np.abs(moved - points).max() < 1


def test_small_components_go_by_their_true_volume():
    probability = np.zeros((30, 30, 30), np.float32)
    probability[:2, :5, 0], probability[9:11, 9:12, 9:11], probability[20:] = 0.9, 0.9, 0.5
    assert lesion_mask(Volume(probability, np.eye(4)), "paper").data.sum() == 12
    kept = lesion_mask(Volume(probability, np.diag([1, 1, 5, 1.0])), "paper")
    assert list(extent.volume_rows(kept)["value"]) == pytest.approx([0.11, 0.06, 2])


def test_a_mask_on_another_grid_is_resampled_by_its_affine(tmp_path):
    drawn = Volume(np.roll(ball(9).data, 6, 0).astype(np.uint8), np.eye(4))
    nifti(drawn).as_reoriented(orientations.axcodes2ornt("SLP")).to_filename(tmp_path / "mask.nii")
    grid = Grid((60, 60, 20), TURN @ affines.from_matvec(np.diag([0.8, 0.8, 3]), [-5, 0, -12]))
    mask = load_mask(tmp_path / "mask.nii", grid).data
    assert mask.sum() * grid.voxel_volume == pytest.approx(drawn.data.sum(), rel=0.04)
    assert affines.apply_affine(grid.affine, ndimage.center_of_mass(mask)) == pytest.approx([25.5, 19.5, 19.5], abs=0.2)
    with pytest.raises(UnusableScanError, match=r"mask\.nii: the mask does not overlap"):
        load_mask(tmp_path / "mask.nii", Grid(grid.shape, affines.from_matvec(np.eye(3), [200, 0, 0])))


@pytest.mark.parametrize(("slices", "shift"), [(1, 0.5), (2, 0.5), (2, 0), (3, 0.2), (0.5, 0.25)])
def test_resampling_a_cropped_mask_keeps_its_volume(tmp_path, slices, shift):
    drawn = ball(9).crop((slice(11, 29),) * 3)
    nifti(drawn, drawn.data.astype(np.uint8)).to_filename(tmp_path / "mask.nii")
    grid = Grid((40, 40, 80), affines.from_matvec(np.diag([1, 1, slices]), [0, 0, shift]))
    assert load_mask(tmp_path / "mask.nii", grid).data.sum() * slices == pytest.approx(drawn.data.sum(), rel=0.03)


def test_the_autoencoder_sees_a_volume_as_its_patches():
    torch.manual_seed(0)
    network, volume = build_network(KorfiatisTask.architecture), torch.randn(1, 1, 23, 31, 3)
    assert len(network.encoders) == len(network.decoders) == 7
    whole = network(volume)
    assert whole.shape[:4] == (1, 23, 31, 3)
    assert torch.allclose(whole[:, 10:20, 20:30, 1:2], network(volume[:, :, 10:20, 20:30, 1:2]), atol=1e-5)


def test_the_autoencoders_overlapping_patches_move_with_the_brain():
    torch.manual_seed(0)
    network, brain = build_network(KorfiatisTask.architecture), np.zeros((50, 50, 1), np.float32)
    network.head.weight.data *= 50  # or an untrained network answers alike everywhere
    brain[12:30, 12:30] = np.random.default_rng(0).uniform(0.5, 2, (18, 18, 1))
    still, moved = (
        tumour_probability(Volume(np.roll(brain, shift, (0, 1)), np.eye(4)), network).data for shift in ((0, 0), (2, 4))
    )
    assert np.roll(still, (2, 4), (0, 1)) == pytest.approx(moved, abs=1e-3)
    assert still[12:30, 12:30].std() > 0.01


def test_a_small_part_of_a_tumour_must_be_sure():
    probability = np.zeros((70, 10, 10), np.float32)
    probability[:10], probability[12:22], probability[24:64] = 0.7, 0.7, 0.7  # 1, 1 and 4 mL
    probability[15, 5, 5] = 0.95
    kept = lesion_mask(Volume(probability, np.eye(4)), "default").data
    assert list(kept[[5, 20, 40], 0, 0]) == [False, True, True]
