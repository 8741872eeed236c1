"""Headless Chromium, driven through its DevTools protocol. It resolves only the loopback."""

import base64
import io
import itertools
import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import numpy as np
from PIL import Image
from websockets.sync.client import connect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = (
    *(
        "--headless",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-sync",
    ),
    *(
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ),
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--remote-debugging-port=0"),
)


def wait_for(find, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"{find.__name__} did not come true"
        time.sleep(0.2)
    return found


class Page:
    def __init__(self, socket):
        self._socket, self._ids, self._session, self.requested = socket, itertools.count(), {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=800,
            height=480,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.call("Network.enable")

    def call(self, method, **params):
        self._socket.send(
            json.dumps(
                {"id": (sent := next(self._ids)), "method": method, "params": params}
                | self._session
            )
        )
        while (message := json.loads(self._socket.recv(180))).get("id") != sent:
            if message.get("method") in ("Network.requestWillBeSent", "Network.webSocketCreated"):
                self.requested.append(message["params"].get("request", message["params"])["url"])
        assert "result" in message, message
        return message["result"]

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression)["result"].get("value")

    def is_loaded(self, url):
        try:
            return self.evaluate(
                f"location.href.startsWith({url!r}) && document.readyState == 'complete'"
            )
        except AssertionError:  # There is no page to ask while one replaces another.
            return False

    def screenshot(self):
        data = base64.b64decode(self.call("Page.captureScreenshot")["data"])
        return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


@contextmanager
def browse(url, profile):
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *_FLAGS, *as_root, f"--user-data-dir={profile}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as browser:
        try:
            address = profile / "DevToolsActivePort"
            wait_for(lambda: address.is_file() and len(address.read_text().split()) == 2)
            port, path = address.read_text().split()
            with connect(
                f"ws://127.0.0.1:{port}{path}", max_size=None, proxy=None, ping_interval=None
            ) as socket:
                page = Page(socket)
                page.call("Page.navigate", url=url)
                wait_for(lambda: page.is_loaded(url))
                yield page
        finally:
            browser.terminate()
