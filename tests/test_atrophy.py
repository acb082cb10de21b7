"""The known changes that training makes to a patch."""

import numpy as np
import pytest
import torch

from bids_app.networks.inference import lattice
from bids_app.schema import labels
from bids_app.training import atrophy, pathology
from bids_app.training.brains import partial_volumes
from bids_app.training.scene import Scene


def scene_of(classes):
    image = torch.tensor([0.2, 0.7, 1.0])[classes]
    fractions = torch.eye(len(labels.STRUCTURES))[classes].movedim(-1, 0)
    area, one = torch.from_numpy(atrophy.pial_area(classes)), torch.ones(classes.shape)
    return Scene(image, fractions, one.clone(), area, 0 * one, 3 * one, one, lattice(classes.shape), 0.2, 0.7)


def sulcus(gap):
    profile = [labels.WHITE] * 6 + [labels.CORTEX] * 3 + [labels.OUTSIDE] * gap
    return np.tile(np.array(profile + profile[::-1][gap:])[:, None, None], (1, 8, 8))


@pytest.mark.parametrize("gap", [0, 3])
def test_thinning_takes_as_much_from_the_image_as_from_the_labels_and_opens_closed_sulci(gap):
    before, scene = scene_of(sulcus(gap)), scene_of(sulcus(gap))
    atrophy.thin_cortex(scene, 0.25, spread=0.1)
    lost = (before.fractions - scene.fractions)[labels.CORTEX]
    assert lost.sum().item() == pytest.approx((before.image - scene.image).sum().item() / 0.5, rel=1e-3)
    assert lost[:, 4, 4].argmax() in (8, 9 + gap)
    assert lost[:, 4, 4].sum() > 0.15
    assert 3 - scene.thickness[5, 4, 4].item() == pytest.approx((lost.sum() / scene.pial_area.sum()).item(), rel=0.03)
    assert torch.allclose(scene.fractions.sum(0), torch.ones(1))


@pytest.mark.parametrize("time", [-0.3, 0.6])
def test_a_flow_changes_the_hippocampus_and_spares_the_amygdala(time):
    x, y, z = np.indices((64, 64, 64)) - 31.5
    classes = np.select(
        [np.hypot(np.hypot(x, y + 13), z) < 8, np.hypot(np.hypot(x, y - 14), z) < 7, z > 4],
        [atrophy.HIPPOCAMPUS, atrophy.AMYGDALA, labels.OUTSIDE],
        labels.WHITE,
    ).astype(np.uint8)
    points = atrophy.carried(lattice(classes.shape), atrophy.shrinking_flows(classes), np.array([time, 0, 0, 0]))
    volumes = partial_volumes(torch.from_numpy(classes), points).sum((1, 2, 3)).numpy()
    change = np.log(volumes / np.bincount(classes.ravel(), minlength=len(volumes)).clip(min=1) + 1e-9)
    assert 0.5 < change[atrophy.HIPPOCAMPUS] / -time < 1.05
    assert change[atrophy.AMYGDALA] == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("seed", range(8))
def test_dura_and_vessels_are_drawn_outside_the_brain_only(seed):
    before, scene = scene_of(classes := sulcus(6)), scene_of(classes)
    pathology.add_surroundings(np.random.default_rng(seed), scene)
    assert torch.equal(scene.image[classes != labels.OUTSIDE], before.image[classes != labels.OUTSIDE])
    assert torch.equal(scene.fractions, before.fractions)
