"""Each quick routine against a plain one that does the same."""

import numpy as np
import pytest
import torch
from scipy import ndimage, special
from scipy.spatial.transform import Rotation

from bids_app.anatomy import chords, probabilities
from bids_app.image.interpolation import interpolate, interpolate_rows, spline_transform
from bids_app.image.morphology import eroded, grown
from bids_app.networks import inference
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import find_cards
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
    turned = ndimage.affine_transform(field[..., 0], affine, output_shape=(9, 8, 7), cval=-1)
    assert np.allclose(spline_transform(field[..., 0], affine, (9, 8, 7), -1), turned, atol=1e-5)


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
