"""Driving the reports: a tab of Chromium or of Firefox with the same few actions, and reading the viewer."""

import base64
import io
import json
import socket
import subprocess
import time
from contextlib import contextmanager

import numpy as np
from PIL import Image

SCREEN = {"width": 1280, "height": 720}


def eventually(read, seconds=20):
    """Its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := read()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


class Tab:
    def text(self, selector):
        """Empty if it is hidden."""
        return self.run(
            f"(node => node?.checkVisibility() ? node.innerText : '')(document.querySelector({selector!r}))"
        )

    def open(self, path):
        self.go(f"{path.as_uri()}#checker")
        return self.ready()

    def ready(self):
        eventually(lambda: self.text("#left"))
        eventually(lambda: self.run("document.getElementById('picture').getBoundingClientRect().top < innerHeight / 2"))
        return self

    def choose(self, name, value):
        field = f"document.querySelector('#filters [name={name}]')"
        self.run(f"({field}.value = {value!r}, {field}.dispatchEvent(new Event('input', {{bubbles: true}})))")


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page, self.run, self.go, self.click = page, page.evaluate, page.goto, page.click
        self.back, self.reload, self.type = page.go_back, page.reload, page.keyboard.type

    def another(self):
        return ChromiumTab(self.page.context.new_page())

    def hold(self, key):
        for _ in range(15):
            self.page.keyboard.down(key)
        self.page.keyboard.up(key)

    def saved(self):
        with self.page.expect_download() as download:
            self.type("s")
        return download.value.path().read_text("utf-8")


class FirefoxTab(Tab):
    """Playwright drives only its own builds of Firefox. Marionette, which every build has, is JSON over a socket."""

    def __init__(self, stream, downloads):
        self.stream, self.downloads = stream, downloads
        self.handle = _send(stream, "NewWindow", type="tab")["handle"]

    def _do(self, command, **parameters):
        _send(self.stream, "SwitchToWindow", handle=self.handle)
        return _send(self.stream, command, **parameters)

    def _keys(self, *actions):
        keys = [{"type": kind, "value": key.replace("\n", "\ue007")} for kind, key in actions]
        self._do("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": keys}])

    def another(self):
        return FirefoxTab(self.stream, self.downloads)

    def run(self, expression):
        return self._do("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def go(self, address):
        self._do("Navigate", url=address)

    def back(self):
        self._do("Back")

    def reload(self):
        self._do("Refresh")

    def click(self, selector):
        [element] = self._do("FindElement", using="css selector", value=selector)["value"].values()
        self._do("ElementClick", id=element)

    def type(self, text):
        self._keys(*((kind, key) for key in text for kind in ("keyDown", "keyUp")))

    def hold(self, key):
        self._keys(*[("keyDown", key)] * 15, ("keyUp", key))

    def saved(self):
        """A download is an empty file until it is whole."""
        earlier = set(self.downloads.glob("*.tsv"))
        self.type("s")
        return eventually(
            lambda: "".join(own.read_text("utf-8") for own in set(self.downloads.glob("*.tsv")) - earlier)
        )


def _send(stream, command, **parameters):
    message = json.dumps([0, 0, f"WebDriver:{command}", parameters])
    stream.write(f"{len(message)}:{message}".encode())
    stream.flush()
    _, _, error, result = _receive(stream)
    assert not error, error
    return result


def _receive(stream):
    return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1) or b":", b":")))))


@contextmanager
def firefox(program, profile):
    """Gives a function that opens a tab."""
    (downloads := profile / "downloads").mkdir()
    preferences = {
        "marionette.port": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "dom.ipc.processPrelaunch.enabled": False,
    }
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    size = [word for name, pixels in SCREEN.items() for word in (f"--{name}", str(pixels))]
    command, port = (
        [program, "--headless", "--marionette", "--profile", profile, *size],
        profile / "MarionetteActivePort",
    )
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            address = "127.0.0.1", int(eventually(lambda: port.exists() and port.read_text(), 90))
            with socket.create_connection(address, 90) as connection, connection.makefile("rwb") as stream:
                _receive(stream)
                _send(stream, "NewSession")
                yield lambda: FirefoxTab(stream, downloads)
        finally:
            process.terminate()


def open_report(page, path, anchor=""):
    """A subject's page, once its viewers are drawn."""
    page.goto(path.as_uri() + (anchor and f"#{anchor}"))
    settle(page)


def settle(page):
    page.wait_for_function("!document.querySelector('[aria-busy=true]')")


def press(page, keys):
    page.keyboard.type(keys)
    settle(page)


def pixels(view):
    """Of a view's canvas, as RGB."""
    settle(view.page)
    address = view.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    return np.array(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB"), int)


def rows_of(table):
    """The cells of those that are shown."""
    script = "rows => rows.map(row => [...row.cells].filter(own => own.checkVisibility()).map(own => own.innerText))"
    return table.locator("tbody tr:not([hidden])").evaluate_all(script)


def number(text):
    return float(text.replace("−", "-").replace(",", "").removesuffix("%"))
