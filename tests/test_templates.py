"""TemplateFlow's own file names, in a local folder."""

import os

import pytest
from helpers import command, make_dataset

from bids_app.errors import UsageError
from bids_app.io.templates import BUNDLED, find_space

STEMS = ["MNIColin27", "MNI152Lin_res-01", "MNI152Lin_res-02"]
STEMS += [f"MNIPediatricAsym_cohort-{cohort}_res-{size}" for cohort in (1, 2) for size in (1, 2)]
NAMES = [f"{stem}_{ending}" for stem in STEMS for ending in ("T1w", "desc-brain_T1w", "desc-brain_mask")]
NAMES += ["UNCInfant_cohort-1_T1w", "UNCInfant_cohort-1_label-brain_mask", "SUIT_T1w"]
NAMES += ["Own_T1w", "Own_desc-brain_mask"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    make_dataset(folder / "templateflow", {f"tpl-{name.split('_')[0]}/tpl-{name}.nii.gz": b"1" for name in NAMES})
    return folder


@pytest.fixture(autouse=True)
def local_client(cache, monkeypatch):
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(cache / "templateflow"))
    from templateflow import TemplateFlowClient, api

    client = TemplateFlowClient(cache / "templateflow", autoupdate=False)
    for name in ("ls", "get"):
        monkeypatch.setattr(api, name, getattr(client, name))


@pytest.mark.parametrize(
    ("asked", "stem", "ending"),
    [
        ("MNIColin27", "MNIColin27", "space-MNIColin27_dseg"),
        ("MNI152Lin", "MNI152Lin_res-01", "space-MNI152Lin_dseg"),
        ("MNI152Lin:res-02", "MNI152Lin_res-02", "space-MNI152Lin_res-2_dseg"),
        ("MNIPediatricAsym:cohort-2", "MNIPediatricAsym_cohort-2_res-1", "space-MNIPediatricAsym+2_dseg"),
        ("MNIPediatricAsym:res-2:cohort-1", "MNIPediatricAsym_cohort-1_res-2", "space-MNIPediatricAsym+1_res-2_dseg"),
        ("UNCInfant:cohort-1", "UNCInfant_cohort-1", "space-UNCInfant+1_dseg"),
    ],
)
def test_a_name_finds_its_head_and_mask(asked, stem, ending):
    space = find_space(asked)
    assert (space.image.name, space.ending("dseg")) == (f"tpl-{stem}_T1w.nii.gz", ending)
    assert space.mask.name in (f"tpl-{stem}_{entity}-brain_mask.nii.gz" for entity in ("desc", "label"))


@pytest.mark.parametrize(
    "asked", ["MNIPediatricAsym", "MNIColin27:res-2", "MNI152Lin:res-0", "MNI152Lin:res-1:res-2", "SUIT", "Unknown"]
)
def test_a_name_without_one_head_and_mask_is_refused(asked):
    with pytest.raises(UsageError, match=asked):
        find_space(asked)


def test_a_public_template_has_a_public_address(cache):
    folder = "https://templateflow.s3.amazonaws.com/tpl-MNIPediatricAsym/cohort-2"
    assert find_space("MNIPediatricAsym:cohort-2").uri == f"{folder}/tpl-MNIPediatricAsym_cohort-2_res-1_T1w.nii.gz"
    assert find_space(BUNDLED).uri.startswith("https://")
    assert find_space("Own").uri == (cache / "templateflow/tpl-Own/tpl-Own_T1w.nii.gz").as_uri()


def test_slurm_binds_the_folder_that_templateflow_uses(cache, tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "SLURM_CONF": os.devnull}
    del environment["TEMPLATEFLOW_HOME"]
    options = "--slurm", "--slurm-image", "/a.sif", "--output-spaces", "MNIColin27"
    bids = make_dataset(tmp_path / "bids", {"1": b""})
    assert command(bids, tmp_path / "out", "participant", *options, env=environment).returncode == 0
    assert f"--bind {cache}/templateflow:" in (tmp_path / "out/slurm/participant.sbatch").read_text()
