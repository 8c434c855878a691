"""A headless Chromium that reaches no network, and what the tests of pages ask of it."""

import json
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = "gpu", "quic", "background-networking", "component-update", "sync"


@contextmanager
def chromium():
    flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def section(page, title):
    return page.locator("section", has=page.locator(f"h2:text-is({json.dumps(title)})"))


def cells(element):
    script = "table => [...table.tBodies[0].rows].map(r => [...r.cells].map(c => c.textContent))"
    return element.locator("table").first.evaluate(script)


def listed(page):
    """The addresses in the list of episodes."""
    page.evaluate("for (const more = document.getElementById('more'); !more.hidden; ) more.click()")
    return {row[0] for row in cells(page.locator("#episode-list"))}


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
