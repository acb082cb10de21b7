from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import read_tsv
from null_rates import ALL, PAIR, build_model, family_wise_rates, piece_of_cortex, simulate_values, simulate_visits
from scipy import stats
from scipy.sparse import csgraph
from scipy.spatial import Delaunay
from studies import ICV, THICKNESS, analysis_of, group, planted_patch, simulate_maps, simulate_study, write_map

from bids_app.errors import InvalidDatasetError, NothingMatchedError
from bids_app.group.fsaverage import load_mesh, load_parcels
from bids_app.group.maps import find_maps
from bids_app.io.status import Status, read_status, status_path, write_status
from bids_app.stats.linear import Fit
from bids_app.stats.mesh import Mesh, smooth
from bids_app.stats.permutation import draw_shuffles, shuffled_statistics
from bids_app.stats.tfce import tfce


def test_smoothing_has_its_width_and_follows_the_surface():
    rows, columns = np.divmod(np.arange(41 * 41), 41)
    flat = 3 * np.c_[columns + rows % 2 / 2, rows * 0.866]
    angle = flat[:, 0] / 20  # rolled up so that its two edges nearly touch
    faces = Delaunay(flat).simplices
    faces = faces[np.ptp(flat[faces], axis=1).max(axis=1) < 3.1]
    kernel = Mesh(np.c_[20 * np.cos(angle), 20 * np.sin(angle), flat[:, 1]], faces).kernel(10)
    spread = smooth(np.eye(len(flat))[[840, 820]], kernel)
    variance = spread[0] @ (flat - flat[840]) ** 2 / spread[0].sum()
    assert np.sqrt(8 * np.log(2) * variance) == pytest.approx([10, 10], rel=0.03)
    assert spread[1][columns > 30].sum() == 0
    assert np.allclose(smooth(np.where(rows < 20, np.nan, 2.5)[None], kernel)[0, rows >= 20], 2.5)


def test_tfce_equals_the_sum_over_thresholds():
    mesh, _ = piece_of_cortex((1025,))
    values = 4 * smooth(np.random.default_rng(0).normal(size=(1, len(mesh.points))), mesh.kernel(10))[0]
    expected, step = np.zeros(len(values)), 0.005
    for height in np.arange(step / 2, np.abs(values).max(), step):
        for sign in (1, -1):
            above = np.flatnonzero(sign * values > height)
            cluster = csgraph.connected_components(mesh.edges[above][:, above])[1]
            expected[above] += sign * np.bincount(cluster, mesh.areas[above])[cluster] * height**2 * step
    assert np.allclose(tfce(values, mesh.edges, mesh.areas), expected, rtol=0.02, atol=0.005 * np.abs(expected).max())


def test_shuffles_keep_people_at_their_site_and_their_visits_together():
    visits = simulate_visits(np.random.default_rng(0), 60, 3)
    signs = pd.DataFrame(draw_shuffles(visits["person"], None, 50).signs.T)
    assert (signs.groupby(visits["person"]).nunique() == 1).all(axis=None) and 0.4 < (signs < 0).mean(axis=None) < 0.6
    first = visits.drop_duplicates("person")
    order, sites = draw_shuffles(first["person"], first["site"], 50).order, first["site"].to_numpy()
    assert (sites[order] == sites).all() and (order != np.arange(60)).mean() > 0.6


def test_a_shuffled_statistic_is_that_of_the_shuffled_regressor():
    rng = np.random.default_rng(0)
    visits = simulate_visits(rng, 80, 1)
    model, rows = build_model(visits, "dx + age + site", {"age": [()], "dx": [ALL], " dx": [PAIR]}), np.ones(80, bool)
    fit = Fit(model.linear(rows, head_size=False), values := simulate_values(rng, visits, 1))
    shuffles = draw_shuffles(visits["person"], visits["site"], 1)
    slope, omnibus, pair = (shuffled_statistics(fit, own, shuffles, rows)[:, 0] for own in model.hypotheses)
    assert omnibus[0] ** 2 == pytest.approx(fit.test(model.hypotheses[1])["F"][0])
    assert pair[0] == pytest.approx(fit.test(model.hypotheses[2])["t"][0])
    shuffled = smf.ols("age ~ dx + site", visits).fit().resid.to_numpy()[shuffles.order[1]]
    theirs = smf.ols("y ~ dx + shuffled + site", visits.assign(y=values[:, 0], shuffled=shuffled)).fit()
    assert slope[1] == pytest.approx(theirs.tvalues["shuffled"])


def test_with_repeat_visits_two_groups_have_the_error_of_welchs_test():
    rng, person, (a, b) = np.random.default_rng(0), np.tile(np.arange(30), 2), (8, 22)
    visits = pd.DataFrame({"person": person, "dx": np.where(person < a, "AD", "CN"), "years": np.nan, "icv": np.nan})
    values = rng.normal(size=(30, 3))[person] * [0.1, 1, 10] + rng.normal(size=(60, 3))
    model, means = build_model(visits, "dx", {"dx": [PAIR]}), (values[:30] + values[30:]) / 2
    found = Fit(model.linear(np.ones(60, bool), head_size=False), values).test(model.hypotheses[0])
    assert found["t"] == pytest.approx(stats.ttest_ind(means[:a], means[a:], equal_var=False).statistic)
    assert found["df"] == pytest.approx((1 / a + 1 / b) ** 2 / (1 / a**2 / (a - 1) + 1 / b**2 / (b - 1)))


@pytest.mark.parametrize(("studies", "people", "visits"), [(200, 80, 1), (60, 60, 4)])
def test_the_family_wise_error_is_five_percent(studies, people, visits):
    rates = family_wise_rates(studies, people, visits, (1005,))
    low, high = stats.binom.interval(0.99, tests := studies * len(rates), 0.05)
    assert low <= rates["p_fwe"].mean() * tests <= high
    assert 0.035 < rates["p"].mean() < 0.065


def test_a_planted_patch_is_found_where_it_was_planted(tmp_path, caplog):
    bids, output = folders = simulate_study(tmp_path, 60, keys=[THICKNESS, ICV])
    simulate_maps(bids, output)
    ids, patch = load_parcels(), planted_patch()
    write_map(output, "sub-001", "thickness", np.where(ids == 2030, np.nan, 2.5) * (ids > 0))
    next(output.glob("sub-002/anat/*hemi-R*area*")).unlink()
    assert group(folders, "--contrast", "group", "AD", "CN", "--vertexwise", "--permutations", 100) == 0

    def result(statistic):
        paths = sorted(output.glob(f"group/maps/*_space-fsaverage5_stat-{statistic}_thickness.shape.gii"))
        return np.concatenate([nib.load(path).agg_data() for path in paths])

    found, sphere = result("pfwe") < 0.05, load_mesh("sphere").points
    assert found[patch].mean() > 0.9 and not found[10242:].any()
    assert np.linalg.norm(sphere[found] - sphere[patch].mean(axis=0), axis=1).max() < 30
    assert result("effect")[patch].min() == pytest.approx(-0.3, abs=0.08)
    assert (result("pfdr")[patch] < 0.05).mean() > 0.8
    assert np.isnan(result("t")[ids == 0]).all()
    assert (set(result("n")[ids == 2030]), set(result("n")[ids == 1030])) == ({59}, {60})
    [cluster] = read_tsv(output / "group/clusters.tsv").itertuples()
    assert (cluster.measure, cluster.hemisphere, cluster.peak_region) == ("thickness", "L", "ctx-lh-precuneus")
    assert (patch[cluster.peak_vertex], cluster.n_vertices, cluster.peak_t < 0) == (True, found.sum(), True)
    assert "no vertex map of area, and are not in its model: sub-002" in caplog.text
    assert len(list(output.glob("group/figures/*_vertex_*.png"))) == 2
    assert "left precuneus " in (output / "group.html").read_text().partition('data-table="clusters"')[2]
    assert all(name in (output / "group/methods.bib").read_text() for name in ("smith2009", "winkler2014"))


def test_without_smoothing_a_scans_own_medial_wall_does_not_cost_it_a_parcel(tmp_path):
    folders, ids = simulate_study(tmp_path, 12, keys=[THICKNESS], sites=1), load_parcels()
    parcel, maps = np.flatnonzero(ids == 1023), np.random.default_rng(0).normal(2.5, 0.1, (12, len(ids)))
    maps *= ids == 1023
    maps[0, parcel[0]] = 0
    for number, values in enumerate(maps):
        write_map(folders[1], f"sub-{number:03}", "thickness", values)
    table = analysis_of(folders, "age", vertexwise=True, fwhm=0, permutations=1).findings[0].maps["thickness"]
    assert table["n_visits"].dropna().to_dict() == dict.fromkeys(parcel[1:], 12)


def test_maps_of_earlier_anatomy_are_not_used(tmp_path):
    output, prefix = simulate_study(tmp_path, 1, keys=[THICKNESS])[1], Path("sub-000/anat/sub-000")
    write_map(output, "sub-000", "thickness", np.ones(20484))
    files = [path.relative_to(output).as_posix() for path in output.rglob("*.gii")]
    for follows, current in ((read_status(status_path(output, prefix)).identity, True), ("earlier", False)):
        record = Status("", "done", {"follows": {"T1w": follows}}, outputs=files)
        write_status(record, status_path(output, prefix, "surfaces"))
        assert ("thickness" in find_maps(output, prefix)) == current


def test_absent_and_damaged_maps_are_named(tmp_path):
    folders = simulate_study(tmp_path, 12, keys=[THICKNESS])
    with pytest.raises(NothingMatchedError, match="no scan with maps"):
        analysis_of(folders, "age", vertexwise=True)
    write_map(folders[1], "sub-001", "thickness", np.ones(100))
    with pytest.raises(InvalidDatasetError, match=r"sub-001_hemi-L.*not a GIFTI map"):
        analysis_of(folders, "age", vertexwise=True, fwhm=0)
