"""Debian's Firefox, driven by Marionette, its own form of WebDriver. Playwright needs a patched Firefox."""

import json
import socket
import subprocess
from contextlib import contextmanager

from tests.support import wait_for


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self.send("NewSession")

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def run(self, script):
        return self.send("ExecuteScript", script=script, args=[])["value"]

    def text_of(self, selector):
        return self.run(f"return document.querySelector({selector!r})?.textContent")

    def type(self, text):
        strokes = [{"type": stroke, "value": key} for key in text for stroke in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def open_tab(self, url):
        self.switch_to(tab := self.send("NewWindow", type="tab")["handle"])
        self.send("Navigate", url=url)
        return tab

    def switch_to(self, tab):
        self.send("SwitchToWindow", handle=tab)

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1).strip(b":"), b""))
        return json.loads(self._stream.read(int(length)))


@contextmanager
def firefox(program, profile):
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    process = subprocess.Popen([program, "--headless", "--marionette", "--profile", profile])
    try:
        port_file = profile / "MarionetteActivePort"
        port = wait_for(lambda: port_file.exists() and port_file.read_text(), 60)
        with socket.create_connection(("127.0.0.1", int(port)), 60) as link, link.makefile("rwb") as stream:
            yield Firefox(stream)
    finally:
        process.terminate()
        process.wait(60)
