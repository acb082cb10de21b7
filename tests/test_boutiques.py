import json
import os
import subprocess
import sys
from pathlib import Path

from helpers import BIN, lesion_ml

ROOT = Path(__file__).parents[1]
DESCRIPTOR = ROOT / "boutiques.json"


def launch(invocation, folder, *options):
    (folder / "invocation.json").write_text(json.dumps(invocation))
    words = [BIN / "bosh", "exec", "launch", *options, "--skip-data-collection", DESCRIPTOR, "invocation.json"]
    environment = os.environ | {"PATH": f"{folder}:{BIN}:{os.environ['PATH']}"}
    return subprocess.run(words, capture_output=True, text=True, cwd=folder, env=environment)


def test_the_descriptor_is_the_parsers_and_valid():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/describe_for_boutiques.py"], text=True)
    assert DESCRIPTOR.read_text() == generated, "run: python scripts/describe_for_boutiques.py > boutiques.json"
    assert subprocess.check_output([BIN / "bosh", "validate", DESCRIPTOR], text=True).strip() == "OK"


def test_bosh_runs_an_invocation(flairs, tmp_path):
    invocation = {"bids_dir": str(flairs("a", "b")), "output_dir": "my results", "level": "participant"}
    invocation |= {"lesions": ["glioma"], "participant_label": ["a"], "nprocs": 2, "skip_bids_validation": True}
    result = launch(invocation, tmp_path, "--no-container")
    assert result.returncode == 0, result.stdout + result.stderr
    assert lesion_ml(tmp_path / "my results", "a") > 20
    assert not (tmp_path / "my results/sub-b").exists()


def test_docker_is_given_the_output_folder_or_is_not_started(tmp_path):
    bids, output, home = (tmp_path / name for name in ("bids", "results", "home"))
    for folder in (bids, home):
        folder.mkdir()
    (home / "docker").write_text('#!/bin/sh\n[ "$1" != run ] || echo "$@" > started\n')
    (home / "docker").chmod(0o755)
    invocation = {"bids_dir": str(bids), "output_dir": str(output), "level": "participant"}
    result = launch(invocation, home, "--no-pull")
    assert result.returncode != 0 and str(output) in result.stdout + result.stderr
    assert not (home / "started").exists()
    output.mkdir()
    assert launch(invocation, home, "--no-pull").returncode == 0
    assert f"-v {output}:{output} " in (home / "started").read_text()
