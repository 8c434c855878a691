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


def contrasts(page):
    """The paper's luminance, and the least contrast of any text with what lies behind it."""
    return page.evaluate(r"""() => {
        const luminance = (colour) => colour.match(/[\d.]+/g).slice(0, 3)
            .map((c) => (c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4))
            .reduce((sum, c, at) => sum + c * [0.2126, 0.7152, 0.0722][at], 0);
        const behind = (own) => {
            const colour = getComputedStyle(own).backgroundColor;
            return colour.startsWith("rgba") ? behind(own.parentElement) : luminance(colour);
        };
        const worded = [...document.body.querySelectorAll("*")].filter((own) =>
            own.checkVisibility() && [...own.childNodes].some((part) => part.wholeText?.trim()));
        return [behind(document.body), Math.min(...worded.map((own) => {
            const ink = getComputedStyle(own)[own instanceof SVGElement ? "fill" : "color"];
            const ratio = (luminance(ink) + 0.05) / (behind(own) + 0.05);
            return Math.max(ratio, 1 / ratio);
        }))];
    }""")


def tab_to(page, selector, most=20):
    for _ in range(most):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"{most} presses of Tab do not reach {selector}")
