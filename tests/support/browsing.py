"""Driving the page in Chromium, against `momentlab ui`."""

import re
import shutil
from contextlib import contextmanager

import pytest
from driving import start, stop, wait_for
from playwright.sync_api import expect, sync_playwright

QUIET = "gpu quic background-networking component-update sync".split()

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the PATH")
expect.set_options(timeout=60_000)


@contextmanager
def serving(folder):
    log = folder / "ui.log"
    server = start(folder, "momentlab", "ui", "--port", "0", log=log)
    try:
        yield wait_for(lambda: re.search(r"Open (\S+)/\n", log.read_text()))[1]
    finally:
        stop(server)
    assert "Traceback" not in log.read_text()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[f"--disable-{what}" for what in QUIET]
        )


@contextmanager
def watched_page(browser, address):
    """A page that must raise no error, open no dialog of a script's, and ask no other host."""
    faults = []

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            faults.append(dialog.message)
        dialog.accept()

    def on_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    context = browser.new_context(base_url=address, viewport={"width": 1366, "height": 650})
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", on_dialog)
    context.on("request", on_request)
    yield context.new_page()
    context.close()
    assert not faults
