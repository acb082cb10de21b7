"""Settling `--device` once for a run. The supervisor itself imports no torch and holds no GPU."""

import logging
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from bids_app import networks
from bids_app.errors import UsageError
from bids_app.settings import Resources

DRIVERS = (Path("/dev/nvidiactl"), Path("/dev/dxg"), Path("/dev/kfd"))  # NVIDIA's, that of WSL, and AMD's
PROBE = Path(networks.__file__).with_name("gpu.py")


def settle_device(resources: Resources) -> Resources:
    """The same resources, with `cpu` or `cuda` as the device."""
    if resources.device == "cpu" or (resources.device == "auto" and not any(path.exists() for path in DRIVERS)):
        return replace(resources, device="cpu")
    probe = subprocess.run(
        [sys.executable, "-I" if sys.flags.isolated else "-P", PROBE], capture_output=True, text=True
    )
    fault = f"trying the GPU ended Python with code {probe.returncode}" if probe.returncode else probe.stdout
    if fault and resources.device == "cuda":
        raise UsageError(f"--device cuda: {fault}. Use --device cpu")
    if fault:
        logging.getLogger(__name__).info("Using the CPU: %s", fault)
    return replace(resources, device="cpu" if fault else "cuda")
