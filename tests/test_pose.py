import numpy as np
import pytest
from nibabel import affines
from scipy.spatial.transform import Rotation

from bids_app.errors import UnusableScanError
from bids_app.image.pose import require_possible_pose
from bids_app.image.registration import load_template, register, resample


def moved(matrix):
    """The template's brain after this change, and the affine that undoes it."""
    template, centre = load_template().at_spacing(2), np.array([0, -20, 5])
    change = affines.from_matvec(matrix, centre - matrix @ centre)
    return resample(template, change, template.grid.widened(10)), np.linalg.inv(change)


@pytest.mark.parametrize("seed", range(6))
def test_any_possible_pose_is_found(seed):
    rng = np.random.default_rng(seed)
    turn = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * [60, 28, 28], degrees=True).as_matrix()
    brain, true = moved(turn * rng.uniform(0.8, 1, 3))
    found = register(brain, load_template())
    assert found[:3, :3] == pytest.approx(true[:3, :3], abs=0.025)
    require_possible_pose(found)


@pytest.mark.parametrize(("axes", "cause"), [((1, -1, 1), "front and back"), ((1, 1, -1), "upside down")])
def test_a_reversed_axis_is_refused(axes, cause):
    with pytest.raises(UnusableScanError, match=cause):
        require_possible_pose(register(moved(np.diag(axes))[0], load_template()))
