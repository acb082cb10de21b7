import numpy as np
import pytest
from phantoms import folds, shell

from bids_app.anatomy.chords import directions, shortest_chords, trimmed_mean
from bids_app.anatomy.thickness import measure_thickness

SPACINGS = [(1, 1, 1), (0.8, 1, 1.4)]
INTERIOR = (slice(7, -7),) * 3  # the folds run on past the edges


def sub_voxel(white, cortex):
    surface, _ = measure_thickness(white, cortex)
    inside = np.zeros(white.data.shape, bool)
    inside[INTERIOR] = True
    return np.average(surface.thickness, weights=surface.area * inside.ravel()[surface.voxel])


def chord(cortex):
    chords = shortest_chords(cortex.like(cortex.data > 0.5)).data[INTERIOR]
    return trimmed_mean(chords[chords > 0])


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("thickness", [1.5, 2.5, 3.5])
class TestKnownThickness:
    @pytest.mark.parametrize("radius", [4, 12])
    def test_shells(self, thickness, spacing, radius):
        assert sub_voxel(*shell(thickness, spacing, radius)) == pytest.approx(thickness, abs=0.04)

    @pytest.mark.parametrize("sulcus", [0, 0.5, 2])
    def test_folds_with_touching_or_open_banks(self, thickness, spacing, sulcus):
        assert sub_voxel(*folds(thickness, sulcus, spacing)) == pytest.approx(thickness, abs=0.06)

    def test_chords_read_open_cortex_up_to_a_fifth_thin(self, thickness, spacing):
        for _, cortex in (shell(thickness, spacing), folds(thickness, 2, spacing)):
            assert 0.78 * thickness < chord(cortex) < 1.02 * thickness


def test_chords_cannot_tell_touching_banks_apart():
    assert chord(folds(2.5, 0)[1]) > 4


def test_thinning_by_a_fraction_of_a_voxel_has_slope_one():
    true = np.random.default_rng(0).uniform(2, 2.6, 5)
    slope, _ = np.polyfit(true, [sub_voxel(*shell(thickness)) for thickness in true], 1)
    assert slope == pytest.approx(1, abs=0.03)


def test_a_learnt_estimate_moves_points_halfway_and_leaves_the_mean():
    white, cortex = shell(2.5)
    surface, _ = measure_thickness(white, cortex, white.like(np.where(np.indices(white.data.shape)[0] < 20, 3.0, 3.8)))
    left, right = (surface.thickness[side] for side in (surface.points[:, 0] < 18, surface.points[:, 0] > 21))
    assert right.mean() - left.mean() == pytest.approx(0.4, abs=0.02)
    assert np.average(surface.thickness, weights=surface.area) == pytest.approx(2.5, abs=0.04)


def test_the_map_and_the_area_of_a_shell():
    white, cortex = shell(2.5)
    surface, thickness = measure_thickness(white, cortex)
    assert np.allclose(thickness.data[cortex.data > 0.5], 2.5, atol=0.25)
    assert surface.area.sum() == pytest.approx(4 * np.pi * 12**2, rel=0.05)


def test_173_directions_cover_the_sphere():
    probes = np.random.default_rng(0).normal(size=(2000, 3))
    cosines = np.abs(probes @ directions().T).max(axis=1) / np.linalg.norm(probes, axis=1)
    assert len(directions()) == 173
    assert np.degrees(np.arccos(cosines.min())) < 11
