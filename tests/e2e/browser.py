"""Headless Chromium, controlled through its DevTools pipe."""

import json
import os
import select
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import harness

CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                  "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]


class Browser:
    """One tab. `events` holds the DevTools events since the last open_page()."""

    def __init__(self) -> None:
        program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        if not program:
            raise unittest.SkipTest("Chromium is not installed")
        self.profile_directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = CHROMIUM_FLAGS + [f"--user-data-dir={self.profile_directory.name}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        self.log_path = Path(self.profile_directory.name, "stderr")
        # Chromium reads commands from file descriptor 3 and writes responses to 4.
        self.process = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >"$0" 2>&1', self.log_path, program, *flags],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.receive_buffer, self.request_count = b"", 0
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.call_method("Target.createTarget", url="about:blank")
        self.session = self.call_method("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call_method(f"{domain}.enable")

    def close(self) -> None:
        self.session = {}
        self.call_method("Browser.close")
        self.process.communicate(timeout=harness.TIMEOUT)
        self.profile_directory.cleanup()

    def receive_message(self) -> dict[str, Any]:
        while b"\0" not in self.receive_buffer:
            ready = select.select([self.process.stdout], [], [], harness.TIMEOUT)[0]
            if not (chunk := ready and self.process.stdout.read(1 << 20)):
                raise AssertionError(f"Chromium did not respond:\n{self.log_path.read_text(errors='replace')[-2000:]}")
            self.receive_buffer += chunk
        text, self.receive_buffer = self.receive_buffer.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call_method(self, method: str, **params: Any) -> dict[str, Any]:
        self.request_count += 1
        request = {"id": self.request_count, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive_message()).get("id") != self.request_count:
            pass
        if "error" in message:
            raise AssertionError(f"{method}: {message['error']}")
        return message["result"]

    def get_events(self, method: str) -> list[dict[str, Any]]:
        return [event["params"] for event in self.events if event["method"] == method]

    def open_page(self, page: Path, width: int = 1100, height: int = 800) -> None:
        self.call_method("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.events.clear()
        self.call_method("Page.navigate", url=page.as_uri())
        while not self.get_events("Page.loadEventFired"):
            self.receive_message()

    def evaluate_script(self, script: str) -> Any:
        response = self.call_method("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in response:
            raise AssertionError(f"{script}: {response['result']}")
        return response["result"].get("value")

    def get_texts(self, selector: str) -> list[str]:
        """Returns the rendered text of each element that matches the CSS `selector`."""
        return self.evaluate_script(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.innerText)")

    def click_element(self, selector: str) -> None:
        self.evaluate_script(f"document.querySelector({json.dumps(selector)}).click()")

    def download_file(self, selector: str, directory: Path) -> None:
        """Clicks the element that matches `selector`, and waits until its download is in `directory`."""
        self.call_method("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(directory), eventsEnabled=True)
        self.events.clear()
        self.click_element(selector)
        while not any(event["state"] == "completed" for event in self.get_events("Browser.downloadProgress")):
            self.receive_message()

    def set_input_value(self, element_id: str, value: str) -> None:
        """Sets the control `element_id` to `value` and dispatches an input event."""
        self.evaluate_script(f"{{ const field = document.getElementById({json.dumps(element_id)}); field.value = {json.dumps(value)};"
                             "field.dispatchEvent(new Event('input', {bubbles: true})); }")
