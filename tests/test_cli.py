import json
import shutil
import subprocess
import sys
import zipfile
from itertools import chain
from pathlib import Path

import pytest
from helpers import make_dataset

from bids_app.cli import main
from bids_app.cli.parser import parse, repeated
from bids_app.networks.cards import SHIPPED

ROOT = Path(__file__).parents[1]


@pytest.fixture
def bids(tmp_path):
    return make_dataset(tmp_path / "bids", {"01": b""})


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["participant", "--participant_label", "01", "02"], 18, "for sub-02"),
        (["participant", "--session-label", "1"], 18, "for ses-1"),
        (["participant", "--nprocs", "0"], 64, "--nprocs"),
        (["participant", "--contrast", "age"], 64, "--contrast is for the group or experiment level"),
        (["participant", "--model", "/no/such/bundle"], 64, "no model card"),
        (["participant", "--output-spaces", "a b"], 64, "expected a TemplateFlow name"),
        (["train"], 64, "--task and --labels"),
        (["train", "--task", "brainmask", "--labels", "x", "--recipe", "paper"], 64, "is for anatomy or glioma"),
        (["participant", "--raters", "x"], 64, "needs --lesions"),
        (["participant", "--normalisation", "nyul"], 64, "must here be one of"),
        (["participant", "--lesions", "glioma"], 18, "no FLAIR scan"),
        (["participant", "--derivatives", "/no/such/masks"], 64, "no such folder"),
        (["experiment", "--labels", "x"], 64, "--train-site"),
        (["group"], 18, "Run the participant level first"),
    ],
)
def test_a_mistake_has_its_exit_code_and_writes_nothing(bids, tmp_path, caplog, options, code, message):
    assert main([str(bids), str(tmp_path / "out"), *options]) == code
    assert message in caplog.text
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("extra", ["sub-01/anat/sub-01_T1w.nii", "sub-01/anat/sub-02_T1w.nii.gz", None])
def test_an_invalid_dataset_exits_with_16(bids, tmp_path, extra):
    (bids / extra).touch() if extra else (bids / "dataset_description.json").unlink()
    assert main([str(bids), str(tmp_path / "out"), "participant"]) == 16


@pytest.mark.parametrize("link", ["sub-02", "sub-01/ses-1"])
def test_a_folder_that_links_to_nothing_is_named(bids, tmp_path, caplog, link):
    (bids / link).symlink_to(tmp_path / "gone")
    assert (main([str(bids), str(tmp_path / "out"), "participant"]), link in caplog.text) == (16, True)


def test_another_dataset_is_never_written_into(bids, tmp_path):
    other = make_dataset(tmp_path / "other" / "bids", {})
    assert main([str(bids), str(bids), "participant"]) == main([str(bids), str(other), "participant"]) == 64
    assert main(["--demo", str(other.parent)]) == 64
    assert [path.name for path in other.iterdir()] == ["dataset_description.json"]


@pytest.mark.parametrize(
    ("change", "message"), [({"sha256": "0"}, "checksum"), ({"format_version": 99}, "newer version")]
)
def test_a_bundle_that_cannot_be_trusted_is_refused(bids, tmp_path, caplog, change, message):
    card = shutil.copytree(SHIPPED, tmp_path / "bundle") / "anatomy.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    assert main([str(bids), str(tmp_path / "out"), "participant", "--model", str(card.parent)]) == 64
    assert message in caplog.text


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "demo")
    )
    pip = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "-q",
        "-w",
        tmp_path,
        source,
    ]
    subprocess.run(pip, check=True)
    [wheel] = tmp_path.glob("*.whl")
    files = [
        path
        for folder in ("bids_app", "interfaces", "workflows")
        for path in (source / folder).rglob("*")
        if path.is_file()
    ]
    expected = {"bids_app/" + path.relative_to(source).as_posix().removeprefix("bids_app/") for path in files}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == expected


def test_the_options_of_a_level_can_be_given_again():
    start = ["/bids", "/out", "train"]
    given = "--task anatomy --labels /a -v --model /m --model /n --add-dataset /b /c --add-dataset /d /e --seed 0"
    options = parse([*start, *given.split(), "--participant_label", "1", "2"])
    assert parse([*start, *chain(*repeated(options, "train", without=()))]) == options
    assert repeated(options, "group", without={"verbose"}) == [["--participant-label", "1", "2"]]
