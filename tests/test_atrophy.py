import numpy as np
import pytest
import torch

from bids_app.schema import labels
from bids_app.training import atrophy


@pytest.mark.parametrize("gap", [0, 3])
def test_thinning_takes_as_much_from_the_image_as_from_the_labels_and_opens_closed_sulci(gap):
    profile = [labels.WHITE] * 6 + [labels.CORTEX] * 3 + [labels.OUTSIDE] * gap
    profile += profile[::-1][gap:]
    classes = np.tile(np.array(profile)[:, None, None], (1, 8, 8))
    image = torch.tensor([0.2, 0.7, 1.0])[classes]
    target = torch.eye(len(labels.STRUCTURES))[classes.ravel()]
    share = 0.4 * torch.from_numpy(atrophy.pial_area(classes))
    darker, thinner = atrophy.thinned(image, target, image > 0, share, (0.2, 0.7))
    lost = (target - thinner)[:, labels.CORTEX].reshape(classes.shape)
    assert lost.sum().item() == pytest.approx((image - darker).sum().item() / 0.5, rel=1e-3)
    assert lost[:, 4, 4].argmax() in (8, 9 + gap)
    assert lost[:, 4, 4].sum() > 0.15
    assert torch.allclose(thinner.sum(1), torch.ones(1))
