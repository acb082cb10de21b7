"""Each quick routine against a plain one that does the same."""

import numpy as np
import pytest
import torch
from scipy import ndimage, special
from scipy.spatial.transform import Rotation

from bids_app.anatomy import chords, probabilities
from bids_app.errors import BidsAppError
from bids_app.image.interpolation import affine_transform, interpolate, interpolate_rows
from bids_app.image.morphology import eroded, grown
from bids_app.image.sampling import sample, sample_classes
from bids_app.networks import inference
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import find_cards
from bids_app.stats.overlap import hd95
from bids_app.training import augment, losses, muon
from bids_app.volume import Volume, in_c_order, planes_of

pytestmark = pytest.mark.parametrize("seed", range(3))


def blobs(rng, shape, level=0.0):
    noise = ndimage.gaussian_filter(rng.normal(size=shape), 2)
    return noise > level * noise.std()


def test_interpolation_is_scipys(seed):
    rng = np.random.default_rng(seed)
    field, points = rng.random((7, 8, 9, 3), np.float32), rng.uniform(-2, 11, (500, 3))
    expected = [ndimage.map_coordinates(own, points.T, order=1, mode="nearest") for own in np.moveaxis(field, -1, 0)]
    assert np.allclose(interpolate_rows(field, points).T, expected, atol=3e-3)
    assert np.allclose(interpolate(field[..., 0].copy(), points), expected[0], atol=3e-3)
    affine = np.eye(4)
    affine[:3] = np.c_[Rotation.from_rotvec(rng.normal(0, 0.3, 3)).as_matrix(), rng.normal(size=3)]
    for order, tolerance in ((0, 0), (1, 3e-3), (3, 1e-5)):
        turned = ndimage.affine_transform(field[..., 0], affine, output_shape=(9, 8, 7), order=order, cval=-1)
        assert np.allclose(affine_transform(field[..., 0], affine, (9, 8, 7), order, -1), turned, atol=tolerance)


def test_morphology_is_scipys(seed):
    rng = np.random.default_rng(seed)
    specks, mask = rng.random((20, 21, 22)) > 0.999, np.pad(blobs(rng, (15, 16, 17)), 1)
    for voxels in range(9):
        assert np.array_equal(grown(specks, voxels), ndimage.maximum_filter(specks, 2 * voxels + 1))
    assert np.array_equal(eroded(mask), ndimage.binary_erosion(mask))


def test_copies_and_coordinates_are_numpys(seed):
    rng = np.random.default_rng(seed)
    data, affine = np.moveaxis(rng.random((5, 6, 7))[::-1], 2, seed), rng.normal(size=(4, 4))
    copy = in_c_order(data, np.float32, copy=True)
    assert copy.flags.c_contiguous
    assert np.array_equal(copy, data.astype(np.float32))
    expected = np.argwhere(data > 0.5) @ affine[:3, :3].T + affine[:3, 3]
    assert np.allclose(np.concatenate(list(planes_of(data > 0.5, affine))), expected)


def test_chords_are_those_of_a_walk_along_every_direction(seed):
    cortex, spacing = blobs(np.random.default_rng(seed), (18, 19, 20), -0.5 * seed), np.array([1, 0.8 + seed / 5, 1])
    voxels, padded, most = np.argwhere(cortex) + 9, np.pad(cortex, 9), round(chords.MAX_CHORD_MM / chords.STEP_MM)
    fewest = np.full(len(voxels), most)
    for direction in chords.directions():
        steps = np.rint(np.outer(np.arange(1, most), direction) * chords.STEP_MM / spacing).astype(int)
        runs = (padded[*(voxels[:, None] + sign * steps).T].cumprod(axis=0).sum(axis=0) for sign in (1, -1))
        fewest = np.minimum(fewest, 1 + sum(runs))
    found = chords.shortest_chords(Volume(cortex, np.diag([*spacing, 1])))
    assert np.array_equal(found.data[cortex], chords.STEP_MM * fewest)


def test_sparse_probabilities_are_a_softmax_without_its_tails(seed):
    logits = np.random.default_rng(seed).normal(0, 1 + 3 * seed, (2000, probabilities.CLASSES + 2)).astype(np.float32)
    dense = special.softmax(logits[:, :-2], axis=1)
    clear = (np.abs(dense / probabilities.NEGLIGIBLE - 1) > 0.01).all(axis=1)
    dense *= dense > probabilities.NEGLIGIBLE
    found = probabilities.softmax(logits)
    assert np.allclose(found.toarray()[clear], (dense / dense.sum(axis=1, keepdims=True))[clear], atol=1e-5)
    assert np.array_equal(probabilities.most_probable(found), dense.argmax(axis=1))
    logits[seed, seed] = [np.nan, np.inf, -np.inf][seed]
    with pytest.raises(BidsAppError, match="not a number"):
        probabilities.softmax(logits)


@pytest.mark.parametrize("task", ["anatomy", "brainmask"])
def test_slabs_give_the_numbers_of_a_whole_volume(seed, task, monkeypatch):
    monkeypatch.setattr(inference, "uses_bfloat16", lambda device: False)
    rng, network = np.random.default_rng(seed), load_model(find_cards()[task]).network
    shape = (41 + seed, *rng.integers(12, 25, 2))
    channels, where = rng.normal(size=(network.architecture.inputs, *shape)).astype(np.float32), blobs(rng, shape, seed)
    where[10:30] &= seed != 1
    with torch.inference_mode():
        whole = network.head(inference.features_of(network, torch.from_numpy(channels)[None]))[0].numpy()
    planes = list(inference.predict_planes(network, channels, where))
    assert list(map(len, planes)) == where.sum(axis=(1, 2)).tolist()
    assert np.allclose(np.concatenate(planes), whole[where], rtol=1e-3, atol=2e-3)


def test_sampling_is_scipys(seed):
    rng = np.random.default_rng(seed)
    field, points = rng.random((2, 7, 8, 9), np.float32), rng.uniform(-2, 11, (20, 25, 3))
    expected = [ndimage.map_coordinates(own, points.T, order=1, mode="grid-constant").T for own in field]
    assert np.allclose(sample(torch.from_numpy(field), torch.from_numpy(points)), expected, atol=1e-5)
    classes = (3 * field[0]).astype(np.uint8)
    shares = [ndimage.map_coordinates(1.0 * (classes == own), points.T, order=1, mode="nearest").T for own in range(3)]
    assert np.allclose(sample_classes(torch.from_numpy(classes), 3, torch.from_numpy(points)), shares, atol=3e-3)


def test_blurring_a_patch_is_scipys(seed):
    image, sigma = np.random.default_rng(seed).random((2, 9, 10, 11), np.float32), np.roll([0, 0.5, 4], seed)
    expected = ndimage.gaussian_filter(image, (0, *sigma), truncate=3)
    assert np.allclose(augment.blurred(torch.from_numpy(image), sigma), expected, atol=1e-5)


def test_the_gradient_of_the_class_sums_is_their_slope(seed):
    rng = np.random.default_rng(seed)
    outputs = torch.tensor(rng.normal(0, 2, (5, probabilities.CLASSES + seed)), requires_grad=True)
    target = torch.from_numpy(rng.dirichlet(np.ones(probabilities.CLASSES), 5).T)
    assert torch.autograd.gradcheck(lambda own: losses.ClassSums.apply(own, target), outputs)


def test_muon_takes_five_newton_schulz_steps(seed):
    rng, (a, b, c) = np.random.default_rng(seed), muon.NEWTON_SCHULZ
    shape = [(32, 864), (96, 96), (128, 16)][seed]
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    values = np.geomspace(1, 1e-6, min(shape))  # a gradient has a few large ones
    matrix, values = torch.from_numpy(left * values @ right).float(), values / np.linalg.norm(values)
    for _ in range(5):
        values = a * values + b * values**3 + c * values**5
    assert np.allclose(muon.orthogonalised(matrix), left * values @ right, atol=5e-3)


def test_hd95_is_that_of_distance_transforms(seed):
    rng, spacing = np.random.default_rng(seed), np.array([1, 1, 1 + seed // 2]) * 0.8
    masks = [blobs(rng, (20, 21, 22), seed / 2) for _ in range(2)]
    edges = [own & ~ndimage.binary_erosion(own) for own in masks]
    distances = (ndimage.distance_transform_edt(~to, spacing)[edge] for edge, to in (edges, edges[::-1]))
    assert hd95(*masks, spacing) == pytest.approx(max(np.percentile(own, 95) for own in distances))
