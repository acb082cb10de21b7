import shutil

import pytest
from helpers import command
from playwright.sync_api import sync_playwright

from bids_app.simulation import Scanner, simulate_head


@pytest.fixture(scope="session")
def head():
    return simulate_head(1, Scanner())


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
