import json
import os
import subprocess
import sys
from pathlib import Path

from helpers import BIN, lesion_ml

ROOT = Path(__file__).parents[1]
DESCRIPTOR = ROOT / "boutiques.json"


def test_the_descriptor_is_the_parsers_and_valid():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/describe_for_boutiques.py"], text=True)
    assert DESCRIPTOR.read_text() == generated, "run: python scripts/describe_for_boutiques.py > boutiques.json"
    assert subprocess.check_output([BIN / "bosh", "validate", DESCRIPTOR], text=True).strip() == "OK"


def test_bosh_runs_an_invocation(flairs, tmp_path):
    invocation = {"bids_dir": str(flairs("a", "b")), "output_dir": "my results", "level": "participant"}
    invocation |= {"lesions": "glioma", "participant_label": ["a"], "nprocs": 2, "skip_bids_validation": True}
    (tmp_path / "invocation.json").write_text(json.dumps(invocation))
    launch = [BIN / "bosh", "exec", "launch", "--no-container", "--skip-data-collection", DESCRIPTOR, "invocation.json"]
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    result = subprocess.run(launch, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert result.returncode == 0, result.stdout + result.stderr
    assert lesion_ml(tmp_path / "my results", "a") > 20
    assert not (tmp_path / "my results/sub-b").exists()
