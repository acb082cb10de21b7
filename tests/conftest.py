import gzip
import shutil

import pytest
from helpers import command, make_dataset, nifti
from phantoms import as_flair
from playwright.sync_api import sync_playwright

from bids_app.simulation import Scanner, simulate_head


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


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "with a space"
    result = command("--demo", folder)
    assert result.returncode == 0, result.stderr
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
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield page
    page.close()
    assert not faults
