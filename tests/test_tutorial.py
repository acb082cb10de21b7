"""The tutorial's commands, on the whole demo, whose truth is known."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import BIN, read_tsv

from bids_app.schema import labels

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def linked(source, target):
    """The large files are only read."""
    return (os.link if source.endswith((".gii", ".nii.gz")) else shutil.copy2)(source, target)


def test_the_tutorial_finds_the_temporal_lobes(whole_demo, tmp_path, monkeypatch):
    shutil.copytree(whole_demo, tmp_path / "demo", copy_function=linked)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    result = subprocess.run(["bash", "-e"], input="".join(blocks("sh")), capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("24 of 24 scans are already done")) == (0, 2), result.stderr
    exec(*blocks("python"), names := {})
    fastest, temporal = names["fastest"], {labels.NAMES[own] for own in labels.CORTICAL_REGIONS["Temporal-Lobe"]}
    assert set(fastest["region"]) <= temporal
    assert -0.15 < fastest["estimate"].min() < -0.09  # a parcel's mean, where the peak is 0.15
    assert (fastest["p_fdr"] < 0.05).all()
    assert names["parcels"].query("region.str.endswith('superiorparietal')")["estimate"].abs().max() < 0.03
    for pattern in re.findall(r"`([\w/*]+\.(?:png|svg|tsv|txt|bib))`", PAGE[PAGE.index("| For the paper") :]):
        assert any(Path("demo/derivatives/group").glob(pattern)), pattern


def test_the_demo_finds_the_thinner_cortex_and_the_lesions(whole_demo):
    group = whole_demo / "derivatives" / "group"
    assert set(read_tsv(group / "morph_wide.tsv")["state"]) == {"done"}
    effects = read_tsv(group / "contrast.tsv").set_index(["region", "measure"])
    assert effects.loc[("Cortex", "thickness"), "estimate"] == pytest.approx(-0.5, abs=0.1)
    assert effects.loc[("WMH", "log_volume"), "estimate"] > 0.5
