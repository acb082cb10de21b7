"""The surfaces' geometry, on phantoms and against independent implementations."""

import itertools

import meshes
import mne
import numpy as np
import pytest
from phantoms import gyri
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_app.anatomy.thickness import measure_thickness
from bids_app.surfaces import fsaverage, standard, topology
from bids_app.surfaces.crossings import crossing_faces
from bids_app.surfaces.filling import Filled
from bids_app.surfaces.hemisphere import register_hemisphere, thickness_at
from bids_app.surfaces.pial import pial_surface
from bids_app.surfaces.registration import shipped_template
from bids_app.surfaces.resampling import Sphere, resample
from bids_app.surfaces.untangling import untangle
from bids_app.surfaces.white import white_surface


def sponge(seed, size=36):
    """A probability map riddled with handles, holes and cavities."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(size,) * 3), 0.8 + seed % 3 / 2)
    return np.pad((0.6 + noise / noise.std() / 2).clip(0, 1), 3).astype(np.float32)


def test_simple_voxels_are_those_of_the_definition():
    rng, steps = np.random.default_rng(0), np.abs(np.indices((3, 3, 3)) - 1).sum(axis=0)
    for block in rng.random((3000, 3, 3, 3)) < rng.random((3000, 1, 1, 1)):
        pieces = ndimage.label(block & (steps > 0), np.ones((3, 3, 3)))[1]
        background = ndimage.label(~block & (steps > 0) & (steps < 3))[0]
        expected = pieces == 1 and len(set(background[steps == 1]) - {0}) == 1
        assert topology.is_simple(int(block.ravel() @ (1 << np.arange(27)))) == expected


@pytest.mark.parametrize("seed", range(6))
def test_any_solid_becomes_a_sphere_without_folds(seed):
    inner = sponge(seed)
    parcels = (5 + np.tensordot([1, 2, 4], np.indices(inner.shape) > 20, 1)).astype(np.uint8)
    found = register_hemisphere(Filled(np.zeros(3), inner, inner, parcels), shipped_template("L"))
    faces = found.folds.sphere.mesh.faces
    assert found.defects > 5
    assert (meshes.euler_number(faces), meshes.folds(found.folds.sphere.points, faces)) == (2, 0)


def test_a_pinhole_is_closed_and_a_thin_bridge_is_cut():
    plates = np.zeros((30, 30, 20), np.float32)
    plates[3:27, 3:27, 4:7] = plates[3:27, 3:27, 12:15] = plates[3:7, 3:27, 4:15] = 1
    wanted = plates > 0.5
    plates[18, 10, 4:7], plates[20, 20, 7:12] = 0.3, 0.7
    solid, defects = topology.genus_zero(plates)
    assert (defects, solid[18, 10, 4:7].any(), solid[20, 20, 7:12].all()) == (2, True, False)
    assert (solid != wanted).sum() <= 6


@pytest.mark.parametrize("seed", range(3))
def test_crossing_faces_are_those_of_a_search_through_every_pair(seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-7, 7, (80, 1, 3)) + rng.normal(0, 1.2, (80, 5, 3))
    faces = (5 * np.arange(80)[:, None, None] + [[0, 1, 2], [2, 3, 4], [1, 0, 3]]).reshape(-1, 3).astype(np.int32)
    expected = meshes.crossing_faces(
        points.reshape(-1, 3), faces, np.array(list(itertools.combinations(range(240), 2)))
    )
    assert 20 < expected.sum() < 220
    assert np.array_equal(crossing_faces(points.reshape(-1, 3), faces), expected)


@pytest.mark.parametrize(("thickness", "sulcus"), [(2.5, 0), (1.6, 1.5), (3.2, 0.4)])
def test_folds_of_known_thickness_and_area(thickness, sulcus, monkeypatch):
    white, cortex, area = gyri(thickness, sulcus)
    mesh, points, _ = white_surface(white.data)
    values = thickness_at(measure_thickness(white, cortex)[1].data, points)
    assert values.mean() == pytest.approx(thickness, abs=0.05)
    assert mesh.face_areas(points).sum() == pytest.approx(area, rel=0.02)
    assert mesh.curvature(points)[np.linalg.norm(points - points.mean(axis=0), axis=1) > 28].mean() < -0.1

    arguments = mesh, points, Filled(np.zeros(3), white.data, white.data + cortex.data, 0), values, np.ones(mesh.size)
    inner, outer, crossing = untangle(mesh, points, pial_surface(*arguments))
    assert crossing == meshes.crossing_faces(np.r_[inner, outer], np.r_[mesh.faces, mesh.faces + mesh.size]).sum() == 0
    heights = -meshes.distances(inner, mesh.faces, outer[::5])
    assert (heights.min() > 0, heights.mean()) == (True, pytest.approx(thickness, abs=0.15))
    monkeypatch.setattr("bids_app.surfaces.pial.STEPS", 100)
    assert np.abs(meshes.distances(pial_surface(*arguments), mesh.faces, outer[::5])).mean() < 0.05  # it has converged


@pytest.mark.parametrize(("vertices", "grade"), [(40962, 6), (163842, 7)])
def test_fsaverages_finer_spheres_have_freesurfers_vertices(vertices, grade):
    theirs = mne.read_bem_surfaces(mne.__path__[0] + "/data/icos.fif.gz", s_id=9000 + grade, verbose=False)
    assert np.allclose(fsaverage.sphere(vertices).points, theirs["rr"], atol=2e-3)
    assert np.array_equal(fsaverage.sphere(vertices).mesh.faces, theirs["tris"])


def test_resampling_keeps_a_smooth_map_the_total_area_and_the_edge_of_the_cortex():
    fine, coarse = fsaverage.sphere(163842), fsaverage.sphere()
    fine = Sphere.facing_out(fine.mesh, -Rotation.random(random_state=0).apply(fine.points))
    for source, target in ((fine, coarse), (coarse, fine)):
        areas = source.mesh.vertex_areas(source.points)
        assert np.allclose(resample(source.points, areas, source, target), target.points, atol=0.01)
        moved = standard.maps_on(target, source, areas, {"thickness": 2.5 * (source.points[:, 0] > 0)})["thickness"]
        assert set(moved.round(4)) == {0, 2.5}
        assert standard.areas_on_fsaverage5(areas, source).sum() == pytest.approx(areas.sum())
