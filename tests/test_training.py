import json
import shutil

import numpy as np
import pytest
import torch
from helpers import command, in_process, morph, status

from bids_app.networks.architecture import Architecture
from bids_app.networks.bundle import load_model
from bids_app.networks.cards import SHIPPED, find_cards, read_card
from bids_app.networks.unet import UNet
from bids_app.settings import LabelledDataset, TrainingSettings
from bids_app.training.loop import Schedule, fit
from bids_app.training.selection import select_samples


class Threshold:
    """Learn which voxels are positive."""

    architecture = Architecture(1, 1, (4, 8), (1, 1))

    def loss(self, network, rng, mature=True):
        images = torch.from_numpy(rng.standard_normal((2, 1, 6, 7, 8), np.float32))
        logits = network.head(network(images))[..., 0]
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, (images[:, 0] > 0).float())

    def validate(self, network):
        return {"held_out": self.loss(network, np.random.default_rng(0)).item()}


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    def run(name, publish=lambda progress: None):
        torch.manual_seed(0)
        network = UNet(Threshold.architecture)
        fit(network, Threshold(), Schedule(1, 160, 0.03, 0), tmp_path / name, publish)
        return network

    def interrupt(progress):
        if progress.step >= 60:
            raise KeyboardInterrupt

    whole = run("whole")
    with pytest.raises(KeyboardInterrupt):
        run("broken", interrupt)
    steps = []
    resumed = run("broken", lambda progress: steps.append(progress.step))
    assert steps[0] == 60
    assert all(map(torch.equal, whole.parameters(), resumed.parameters()))
    assert Threshold().validate(resumed)["held_out"] < 0.2


def test_the_test_split_neither_trains_nor_validates(demo, tmp_path):
    bids = shutil.copytree(demo / "bids", tmp_path / "bids")
    (bids / "participants.tsv").write_text("Participant_ID;Split\nsimulated8;Test\n")
    training, validation = select_samples(
        TrainingSettings("anatomy", (LabelledDataset(bids, demo / "derivatives"),), tmp_path)
    )
    assert (len(training), len(validation)) == (5, 2)
    assert "sub-simulated8" not in {sample.subject for sample in training + validation}


def test_fine_tuned_bundles_are_used_by_the_participant_level(demo, tmp_path, caplog):
    bundle, shipped = tmp_path / "bundle", find_cards()
    train = demo / "bids", bundle, "train", "--labels", demo / "derivatives", "--fine-tune", "--steps", 2
    train += "--participant-label", "simulated1", "simulated5"
    for task in ("anatomy", "parcels", "brainmask"):
        assert in_process(*train, "--task", task) == 0
        card = read_card(bundle / f"{task}.json")
        assert card["parent"]["sha256"] == read_card(shipped[task])["sha256"]
        assert [row["step"] for row in card["history"]] == [0, 1, 2]
        assert (card["sha256"] == card["parent"]["sha256"]) == (card["kept_step"] == 0)
        assert card["data"]["validation"] == {"south": ["sub-simulated5_T1w.nii.gz"]}
        assert min(card["validation_accuracy"].values()) > 0.85
        assert (bundle / f"{task}_curves.png").exists()
    assert (in_process(*train, "--task", "anatomy", "--seed", 1), "other data or settings" in caplog.text) == (64, True)

    result = command(
        demo / "bids",
        tmp_path / "out",
        "participant",
        "--participant-label",
        "simulated2",
        "--model",
        bundle,
        "--no-surfaces",
    )
    assert result.returncode == 0, result.stderr
    assert (
        status(tmp_path / "out", "simulated2")["provenance"]["models"]["anatomy"]
        == read_card(bundle / "anatomy.json")["sha256"]
    )
    ours, before = (
        morph(output, "simulated2")["Cortex", "volume"] for output in (tmp_path / "out", demo / "derivatives")
    )
    assert ours == pytest.approx(before, rel=0.05)


def test_fine_tuning_that_harms_keeps_the_parent_and_says_so(demo, tmp_path, caplog):
    parent = shutil.copytree(SHIPPED, tmp_path / "parent") / "parcels.json"
    card = read_card(parent)
    card["parent"] = {"data": {"training": {"south": ["sub-simulated5_T1w.nii.gz"]}}, "parent": None}
    parent.write_text(json.dumps(card))
    train = "train", "--task", "parcels", "--labels", demo / "derivatives", "--model", parent.parent
    train += "--participant-label", "simulated1", "simulated5", "--steps", 2, "--learning-rate", 3
    caplog.set_level("INFO")
    assert in_process(demo / "bids", tmp_path / "tuned", *train) == 0
    tuned = read_card(tmp_path / "tuned" / "parcels.json")
    before, after = (tuned["history"][index]["parcel_dice"] for index in (0, -1))
    assert (tuned["sha256"], after < before - 0.1) == (card["sha256"], True)
    assert f"parcel_dice: {before:.3f} before, {after:.3f} after, {before:.3f} kept" in caplog.text
    assert "trained on sub-simulated5_T1w.nii.gz" in caplog.text
    assert "did not improve" in caplog.text
    assert "Use the model" not in caplog.text


@pytest.mark.parametrize("card", find_cards().values(), ids=lambda card: card.stem)
def test_a_shipped_model_is_small_credited_and_never_saw_the_test_split(card):
    assert card.with_suffix(".safetensors").stat().st_size < 8e6
    assert load_model(card).card["credits"]
    glioma = (292, 1202, 1224, 1234, 1241, 1476, 1481, 1514, 1417, 1426, 1281, 1447)
    held_out = (
        "avanto10",
        "aomic",
        "lemon",
        "ljubljana26",
        "thick02",
        "thick04",
        *(f"brats{number:05}" for number in glioma),
    )
    assert not any(name in json.dumps(read_card(card)) for name in held_out)


def test_a_bundle_of_format_1_opens_with_its_csf_landmark_moved(tmp_path):
    path = shutil.copytree(SHIPPED, tmp_path / "bundle") / "anatomy.json"
    card = json.loads(path.read_text())
    old = card["statistics"] | {"csf": 0.2356}
    path.write_text(json.dumps(card | {"format_version": 1, "statistics": old}))
    assert load_model(path).card["statistics"] == pytest.approx(card["statistics"], abs=1e-4)
