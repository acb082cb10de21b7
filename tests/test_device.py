"""A host with a GPU driver, and a torch that may not be able to use it."""

import pytest
import torch

from bids_app.errors import UsageError
from bids_app.networks.gpu import gpu_fault
from bids_app.networks.inference import choose_device, describe_device
from bids_app.runner import device
from bids_app.runner.allocation import share_out
from bids_app.settings import Resources

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="this torch has a GPU")


@pytest.fixture
def driver(tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "bids_app")
    monkeypatch.setattr(device, "DRIVERS", [tmp_path])


def test_a_gpu_that_torch_finds_but_cannot_use_is_passed_over(monkeypatch, caplog, request):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    gpu_fault.cache_clear()
    request.addfinalizer(gpu_fault.cache_clear)
    assert (choose_device("auto").type, "torch cannot use the GPU" in caplog.text) == ("cpu", True)
    with pytest.raises(UsageError, match="cannot use the GPU"):
        choose_device("cuda")


def test_a_driver_alone_leaves_every_core_to_the_scans(driver, caplog):
    assert share_out(device.settle_device(Resources(64)), 100, 3) == (64, 1)
    assert "Using the CPU: torch finds no CUDA device" in caplog.text


def test_a_working_gpu_takes_three_scans_and_one_that_crashes_none(driver, tmp_path, monkeypatch):
    monkeypatch.setattr(device, "PROBE", probe := tmp_path / "probe.py")
    probe.touch()
    assert share_out(device.settle_device(Resources(64)), 100, 3) == (3, 21)
    probe.write_text("raise SystemExit(3)")
    assert device.settle_device(Resources(64)).device == "cpu"
    with pytest.raises(UsageError, match=r"--device cuda: .* code 3"):
        device.settle_device(Resources(64, device="cuda"))


@pytest.mark.parametrize("limit", ["AVX2", "avx512_core"])
def test_limiting_onednn_gives_float32(limit, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    assert describe_device(choose_device("cpu")) == "cpu, float32"
