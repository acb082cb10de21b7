import fcntl
import gzip
import os
import re
import shutil
from contextlib import contextmanager

import pytest
import torch
from browsers import SCREEN
from helpers import CPUS, command, copy_renamed, make_dataset, nifti, on_every_cpu
from phantoms import as_flair
from playwright.sync_api import sync_playwright

from bids_app.simulation import Scanner, simulate_head

WORKER = os.environ.get("PYTEST_XDIST_WORKER")


def pytest_configure():
    """Each of pytest's processes keeps to its own CPUs, since threads that wait for a busy CPU are very slow."""
    if WORKER:
        count = min(int(os.environ["PYTEST_XDIST_WORKER_COUNT"]), len(CPUS))
        os.sched_setaffinity(0, own := CPUS[int(WORKER.removeprefix("gw")) % count :: count])
        torch.set_num_threads(len(own))


@pytest.fixture(scope="session")
def head():
    return simulate_head(1, Scanner())


@pytest.fixture(scope="session")
def glioma(head):
    """A FLAIR head, and its tumour."""
    return as_flair(head, tumour=True)


@pytest.fixture(scope="session")
def flair_bytes(glioma):
    return gzip.compress(nifti(glioma[0]).to_bytes(), 1)


@pytest.fixture
def flairs(flair_bytes, tmp_path):
    """Makes a dataset of FLAIR scans, which are the quickest to measure."""
    return lambda *labels: make_dataset(
        tmp_path / "bids", {f"sub-{label}/anat/sub-{label}_FLAIR.nii.gz": flair_bytes for label in labels}
    )


@contextmanager
def shared_folder(tmp_path_factory, name):
    """For what is made once, by whichever of pytest's processes asks first."""
    shared = tmp_path_factory.getbasetemp().parents[0] if WORKER else tmp_path_factory.getbasetemp()
    with (shared / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield shared / name


@pytest.fixture(scope="session")
def whole_demo(tmp_path_factory):
    with shared_folder(tmp_path_factory, "whole demo") as folder:
        if not (folder / "derivatives/group.html").exists():
            result = command("--demo", folder, preexec_fn=on_every_cpu)
            assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="session")
def demo(whole_demo, tmp_path_factory):
    """Its first T1w scans and their results, as a study without sessions."""
    with shared_folder(tmp_path_factory, "with a space") as folder:
        if not (folder / "derivatives/group.html").exists():
            for path in (*whole_demo.glob("bids/[!s]*"), *whole_demo.glob("*/sub-*/**/*_ses-1_*")):
                if not re.search("FLAIR|wmh", path.name, re.IGNORECASE):
                    copy_renamed(path, folder / path.relative_to(whole_demo), {"/ses-1/": "/", "_ses-1_": "_"})
            study = folder / "bids", folder / "derivatives"
            (study[1] / ".lock").touch()
            assert "8 of 8 scans are already done" in command(*study, "participant").stderr
            assert command(*study, "group", "--contrast", "group", "atrophy", "control").returncode == 0
    return folder


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, a dialog or a request for anything but the page itself."""
    context, faults = browser.new_context(viewport=SCREEN), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield context.new_page()
    context.close()
    assert not faults
