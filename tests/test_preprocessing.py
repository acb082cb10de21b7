import numpy as np
import pytest
import torch
from scipy import ndimage

from bids_app.anatomy import preindicator, quality
from bids_app.errors import UnusableScanError
from bids_app.image import bias, n4
from bids_app.image.brainmask import strip_skull
from bids_app.image.conform import conform
from bids_app.networks import inference
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import find_cards
from bids_app.reports.figures import near_brain
from bids_app.schema import labels
from bids_app.simulation import Scanner, simulate_head
from bids_app.volume import Volume

TARGET = preindicator.Intensities(csf=0.25, cortex=0.7, wm_mean=1.1, wm_sd=0.08, brain_mean=0.8, brain_sd=0.2)


def stripped(volume):
    return strip_skull(
        conform(volume.like(volume.data.astype(np.float32)))[0], load_model(find_cards()["brainmask"]).network
    )


@pytest.fixture(scope="module")
def found(head):
    return stripped(head)


def layered_ball(csf, cortex, seed):
    radius = np.linalg.norm(np.indices((90, 90, 90)) - 44.5, axis=0)
    classes = np.select([radius < 10, radius < 34, radius < 42], [labels.VENTRICLE, labels.WHITE, labels.CORTEX])
    levels = np.zeros(6)
    levels[[labels.VENTRICLE, labels.CORTEX, labels.WHITE]] = csf, cortex, 1
    noise = np.random.default_rng(seed).normal(1, 0.01, classes.shape)
    return Volume((levels[classes] * noise).astype(np.float32), np.eye(4)), classes


@pytest.mark.parametrize("seed", range(4))
def test_landmarks_give_any_scanner_the_training_contrast(seed):
    rng = np.random.default_rng(seed)
    ball, classes = layered_ball(rng.uniform(0.1, 0.35), rng.uniform(0.5, 0.82), seed)
    ball = ball.like(ball.data * rng.uniform(0.7, 1.3))
    mapped = preindicator.normalise(ball, classes, preindicator.measure(ball, classes), TARGET, "landmarks").data
    medians = [np.median(mapped[classes == index]) for index in (0, labels.VENTRICLE, labels.CORTEX, labels.WHITE)]
    assert medians == pytest.approx([0, 0.25, 0.7, 1], abs=0.01)


@pytest.mark.parametrize(
    ("form", "matched"),
    [
        ("wm", {"wm_mean", "wm_sd"}),
        ("wm-mean", {"wm_mean"}),
        ("wm-sd", {"wm_sd"}),
        ("brain", {"brain_mean", "brain_sd"}),
        ("none", set()),
    ],
)
def test_the_papers_forms_match_what_they_name(form, matched):
    ball, classes = layered_ball(0.4, 0.65, 0)
    after = preindicator.measure(
        preindicator.normalise(ball, classes, preindicator.measure(ball, classes), TARGET, form), classes
    )
    assert {
        name for name, value in vars(after).items() if value == pytest.approx(getattr(TARGET, name), rel=1e-3)
    } == matched


def test_n4_recovers_a_known_field():
    ball, classes = layered_ball(0.25, 0.7, 0)
    gain = np.exp(np.linspace(-0.3, 0.3, 90, dtype=np.float32))
    scan = ball.like(ball.data * gain)
    white = bias.remove_bias(scan, n4.fit_bias(scan, ball.like(classes > 0))).data[classes == labels.WHITE]
    assert white.std() / white.mean() < 0.03 < 0.1 < scan.data[classes == labels.WHITE].std()


@pytest.mark.parametrize("offset", [0, -300], ids=["plain", "z-scored"])
def test_a_stripped_scan_is_recognised_and_keeps_all_its_tissue(head, found, offset):
    tight = ndimage.binary_erosion(found.mask.on(head.grid, "nearest").data, iterations=2)
    again = stripped(head.like((head.data + offset + 0.5) * tight))
    assert np.isnan(again.icv)
    assert 1.2e6 < found.icv < 2.1e6
    assert again.mask.on(head.grid, "nearest").data[tight & (head.data > 200)].all()  # cortex is at 272


@pytest.mark.parametrize(("levels", "wider"), [((900, 450, 300), 0.15), ((40, 420, 320), 0.05)], ids=["T2w", "FLAIR"])
def test_the_mask_finds_the_brain_in_other_contrasts(head, found, levels, wider):
    """Marrow and fat look much the same in all three contrasts, so only the brain and its CSF change."""
    changed = np.interp(head.data / 400, [0.08, 0.18, 0.68, 1], [30, *levels])
    other = stripped(head.like(np.where(found.mask.on(head.grid, "nearest").data, changed, head.data)))
    assert (
        other.mask.on(found.mask.grid, "nearest").data[ndimage.binary_erosion(found.mask.data, iterations=2)].mean()
        > 0.995
    )
    assert other.mask.data.sum() < (1 + wider) * found.mask.data.sum()


def test_icv_does_not_shrink_with_atrophy(found):
    assert stripped(simulate_head(1, Scanner(), atrophy_mm=1)).icv == pytest.approx(found.icv, rel=0.015)


def test_figures_show_nothing_far_from_the_brain(head, found):
    shown, mask = near_brain(head.like(np.ones(head.data.shape, np.float32)), found.mask)
    assert ndimage.distance_transform_edt(~mask.data)[shown.data > 0].max() < 11


def test_bfloat16_gives_the_labels_of_float32(monkeypatch):
    network = load_model(find_cards()["anatomy"]).network
    image = torch.from_numpy(layered_ball(0.25, 0.7, 0)[0].data[:32, 29:61, 29:61])
    channels = torch.stack([3 * (image - 0.65), *torch.full((3, 32, 32, 32), 0.6)]).numpy()
    winners = []
    for enabled in (False, True):
        monkeypatch.setattr(inference, "uses_bfloat16", lambda device, enabled=enabled: enabled)
        winners.append(inference.predict(network, channels)[..., : len(labels.STRUCTURES)].argmax(-1))
    assert (winners[0] == winners[1]).float().mean() > 0.99


def test_the_csf_landmark_ignores_noise_and_blur():
    ball, classes = layered_ball(0.15, 0.7, 0)
    noise = np.random.default_rng(0).normal(0, 0.04, classes.shape).astype(np.float32)
    for data in (ball.data + noise, ndimage.gaussian_filter(ball.data, 0.6)):
        assert preindicator.measure(ball.like(data), classes).csf == pytest.approx(0.15, abs=0.004)


def test_a_brain_without_ventricles_is_refused():
    ball, classes = layered_ball(0.25, 0.7, 0)
    measured = preindicator.measure(ball, classes)
    with pytest.raises(UnusableScanError, match="no ventricles"):
        preindicator.require_t1w(np.where(classes == labels.VENTRICLE, labels.WHITE, classes), measured)


@pytest.mark.parametrize(("gain", "flagged"), [(1, False), (0.3, True)])
def test_white_matter_that_has_lost_signal_is_flagged(gain, flagged):
    ball, classes = layered_ball(0.25, 0.7, 0)
    ball.data[65:] *= gain
    measures = {"wm_unevenness": preindicator.measure(ball, classes).wm_unevenness}
    assert bool(quality.flags(measures)) == flagged
