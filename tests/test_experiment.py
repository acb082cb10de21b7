"""The paper's experiment. Networks of one step show only that the parts fit; the tables have known answers."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import in_process, make_dataset, nifti, read_tsv
from scipy import stats

from bids_app.anatomy.chords import shortest_chords
from bids_app.experiment import tables
from bids_app.io.images import load_volume
from bids_app.networks.architecture import Architecture
from bids_app.networks.bundle import Model, build_network, load_model, save_model
from bids_app.networks.cards import read_card
from bids_app.networks.inference import predict
from bids_app.schema import labels
from bids_app.settings import Contrast
from bids_app.training.brains import LabelledBrain
from bids_app.training.park import Copies, coarse_labels
from bids_app.training.recipes import RECIPES
from bids_app.volume import Volume


@pytest.fixture
def scores():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"participant_id": list("abcdefgh"), "group": ["AD", "CN"] * 4})
    people = people.assign(scan=people["participant_id"], freesurfer_thickness=rng.normal(2.5, 0.1, 8))
    conditions = pd.MultiIndex.from_product([[tables.PLAIN, tables.AUGMENTED], ["wm", "none"]], names=tables.CONDITION)
    table = people.merge(conditions.to_frame(index=False), "cross")
    thickness = table["freesurfer_thickness"] + rng.normal(0, 0.05, 32)
    return table.assign(
        dice_cortex=rng.normal(0.8, 0.02, 32), thickness=thickness, wm_sd_ratio=rng.uniform(0.3, 1.4, 32)
    )


def test_the_tables_equal_scipys(scores):
    rows = scores.set_index(tables.CONDITION).sort_index()
    both, augmented, preindicator = rows.loc["paper", "wm"], rows.loc["paper", "none"], rows.loc[tables.PLAIN, "wm"]
    tests = tables.paired_tests(scores).set_index([*tables.CONDITION, "against_network", "against_form"])
    for against, other in {("paper", "none"): augmented, (tables.PLAIN, "wm"): preindicator}.items():
        expected = stats.ttest_rel(both["dice_cortex"], other["dice_cortex"])
        assert list(tests.loc[("paper", "wm", *against), ["t", "p"]]) == pytest.approx(list(expected))
        interval = tests.loc[("paper", "wm", *against), ["change_low", "change_high"]]
        assert list(interval) == pytest.approx(list(expected.confidence_interval()))
    summary = tables.summary(scores).set_index(tables.CONDITION).loc["paper", "wm"]
    assert summary["dice_cortex"] == pytest.approx(both["dice_cortex"].mean())
    r = stats.pearsonr(both["thickness"], both["freesurfer_thickness"])
    assert list(summary.filter(like="thickness_r")) == pytest.approx([r.statistic, *r.confidence_interval()])
    contrast = tables.contrast(scores, Contrast("group", ("AD", "CN"))).set_index(tables.CONDITION).loc["paper", "wm"]
    assert contrast["t"] == pytest.approx(stats.ttest_ind(*(g for _, g in both.groupby("group")["thickness"]))[0])
    lower = tables.dice_by_wm_sd(scores).set_index(["network", "wm_sd"]).loc["paper", "lower"]
    change = both["dice_cortex"].to_numpy() - augmented["dice_cortex"].to_numpy()
    assert lower["change"] == pytest.approx(change[both["wm_sd_ratio"] < 1].mean())


def test_the_papers_network_survives_its_bundle_and_labels_at_1_mm(tmp_path):
    torch.manual_seed(0)
    network = build_network(Architecture(1, 3, (2, 4, 8, 16), (3, 3, 3, 3), "paper", 2))
    image = np.random.default_rng(0).normal(3, 1, (4, 33, 30, 35)).astype(np.float32)
    network(torch.from_numpy(image[None, :1]))  # moves batch norm's statistics
    save_model(Model(network, {"task": "anatomy"}), tmp_path / "anatomy.json")
    logits = predict(load_model(tmp_path / "anatomy.json").network, image)
    assert logits.shape == (33, 30, 35, 3)
    assert torch.allclose(logits, predict(network.eval(), image), atol=0.02)


@pytest.fixture
def small(demo, tmp_path):
    """Three of the demo's people at six tenths of their size, which is five times quicker, with their labels."""
    for number in (1, 2, 7):
        prefix = f"sub-simulated{number}/anat/sub-simulated{number}"
        for folder, ending in {"bids": "T1w", "derivatives": "desc-aparcaseg_dseg"}.items():
            image = load_volume(demo / folder / f"{prefix}_{ending}.nii.gz")
            image = Volume(image.data, np.diag([0.6, 0.6, 0.6, 1]) @ image.affine).at_spacing(1, "nearest")
            make_dataset(tmp_path / folder, {f"{prefix}_{ending}.nii.gz": nifti(image)})
    shutil.copy(demo / "bids/participants.tsv", tmp_path / "bids")
    return tmp_path / "bids", tmp_path / "derivatives"


def test_the_experiment_trains_at_one_site_and_tests_at_the_other(small, tmp_path, caplog):
    options = "--labels", small[1], "--steps", 1, "--width", 2, "--contrast", "group", "Atrophy", "Control"
    arguments = small[0], tmp_path, "experiment", *options, "--train-site"
    assert (in_process(*arguments, "x") > 0, "north, south" in caplog.text) == (True, True)
    assert in_process(*arguments, "North") == 0
    for name in (tables.PLAIN, tables.AUGMENTED, tables.DEFAULT):
        data = (card := read_card(tmp_path / "models" / name / "anatomy.json"))["data"]
        assert list(data["training"]) == list(data["validation"]) == ["north"]
        assert card["recipe"]["learning_rate"] == RECIPES["anatomy", card["architecture"]["recipe"]].learning_rate
    scores = read_tsv(tmp_path / "scores.tsv")
    assert (set(scores["site"]), len(scores)) == ({"south"}, 3 * 6 + 2)
    ceiling = read_tsv(tmp_path / "validation.tsv").set_index("network").loc["reference-labels-2mm", "dice_cortex"]
    assert 0.7 < ceiling < 0.95
    reference = read_tsv(tmp_path / "contrast.tsv").set_index("network").loc["reference-labels"]
    ids = load_volume(small[1] / "sub-simulated7/anat/sub-simulated7_desc-aparcaseg_dseg.nii.gz")
    chords = shortest_chords(ids.like(ids.data > 1000)).data[ids.data > 1000]
    assert reference["mean_a"] == pytest.approx(stats.trim_mean(chords, 0.1))
    assert {path.stem for path in tmp_path.glob("*.png")} == {"dice", "dice_by_wm_sd", "thickness", "contrast"}


def test_the_papers_examples_line_up_with_their_labels_and_with_inference():
    ids = np.random.default_rng(0).choice([2, 3], (64, 64, 64))
    image = Volume(np.where(ids == 2, 1, 0.5).astype(np.float32), np.eye(4))
    scan = Copies(LabelledBrain(image, ids, np.zeros(ids.shape), np.eye(4)))
    points = scan.block(np.random.default_rng(0))
    coarse, classes = scan.view(points, None, None)
    assert torch.allclose(coarse, torch.nn.functional.avg_pool3d(torch.from_numpy(image.data)[None], 2)[0], atol=1e-4)
    assert np.array_equal(classes, coarse_labels(scan.classes))
    moved, classes = (own[8:24, 8:24, 8:24] for own in scan.view(points, 0, np.random.default_rng(0)))
    assert set(classes[moved > 0.76].tolist()) == {labels.WHITE}
    assert set(classes[moved < 0.74].tolist()) == {labels.CORTEX}
