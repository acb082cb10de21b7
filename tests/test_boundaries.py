"""Training targets below a voxel, from a recon-all folder of a ball with known surfaces."""

import nibabel as nib
import numpy as np
import pytest
from nibabel import affines, freesurfer
from scipy import ndimage

from bids_app.errors import UnusableScanError
from bids_app.io.recon_surfaces import read_white_points
from bids_app.training.boundaries import Reference, boundary_targets
from bids_app.training.samples import load_labels

LIA = affines.from_matvec(np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]]), [30, -41, 12])
CENTRE = affines.apply_affine(LIA, [24.3, 23.6, 24.1])
RADIUS, THICKNESS = 14, 2.4
DIRECTIONS = np.random.default_rng(0).normal(size=(6000, 3))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)


@pytest.fixture
def recon(tmp_path):
    (tmp_path / "mri").mkdir()
    (tmp_path / "surf").mkdir()
    radius = np.linalg.norm(affines.apply_affine(LIA, np.indices((48,) * 3).T).T - CENTRE[:, None, None, None], axis=0)
    image = nib.MGHImage(np.select([radius < RADIUS, radius < RADIUS + THICKNESS], [2, 1028]).astype(np.int32), LIA)
    image.to_filename(tmp_path / "mri" / "aparc+aseg.mgz")
    to_tkr = image.header.get_vox2ras_tkr() @ np.linalg.inv(LIA)
    for name, mm in (("white", RADIUS), ("pial", RADIUS + THICKNESS)):
        vertices = affines.apply_affine(to_tkr, CENTRE + mm * DIRECTIONS)
        freesurfer.write_geometry(tmp_path / "surf" / f"lh.{name}", vertices, np.zeros((0, 3), int))
    return tmp_path


def test_points_come_in_scanner_coordinates_without_the_medial_wall(recon):
    assert read_white_points(recon).thickness == pytest.approx(THICKNESS, abs=1e-3)
    freesurfer.write_morph_data(recon / "surf" / "lh.thickness", np.r_[np.zeros(1000), np.full(5000, 2.0)])
    white = read_white_points(recon)
    assert white.points == pytest.approx(CENTRE + RADIUS * DIRECTIONS[1000:], abs=1e-3)
    assert set(white.thickness) == {2.0}


def test_a_damaged_surface_is_named(recon):
    (recon / "surf" / "lh.white").write_bytes(b"\xff\xff\xfe")
    with pytest.raises(UnusableScanError, match=r"lh\.white"):
        read_white_points(recon)


@pytest.mark.parametrize(("exact", "distance_mm", "thickness_mm"), [(False, 0.13, 0.2), (True, 0.05, 0.05)])
def test_the_targets_place_the_surface_below_a_voxel(recon, exact, distance_mm, thickness_mm):
    ids, white = load_labels(recon / "mri" / "aparc+aseg.mgz"), read_white_points(recon)
    targets = boundary_targets(ids, Reference(white, {1028: THICKNESS}) if exact else None)
    points = affines.apply_affine(np.linalg.inv(ids.affine), white.points).T
    distance, thickness, weight = (ndimage.map_coordinates(own, points, order=1) for own in targets)
    assert np.abs(distance).mean() < distance_mm
    assert np.abs(thickness - THICKNESS).mean() < thickness_mm
    assert (weight.mean() > 0.9) == exact
