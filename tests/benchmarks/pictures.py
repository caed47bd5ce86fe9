"""Takes the two screenshots in docs/, both of real models' recordings."""

import contextlib
import tempfile
from pathlib import Path

import harness
from tests.integration.browser import chromium
from tests.shared import ROOT

EPISODE = "#dataset=mixed&problem=chain-30-4&model=granite3.3-2b&prompt=tools&effort=none&repeat=1"
# The episode's dialog is moved down beside the charts, so that one picture shows both.
DOCKED = (
    "dialog#episode { inset: auto 16px 16px auto; margin: 0; width: 730px; height: 600px;"
    "box-shadow: 0 6px 30px #0006 } dialog#episode::backdrop { opacity: 0 }"
)


def efforts(browser):
    harness.replay(ROOT / "harness.toml", out="reports/latest")
    page = browser.new_page(viewport={"width": 1200, "height": 1180})
    page.goto(Path("reports/latest/report.html").resolve().as_uri() + EPISODE)
    page.add_style_tag(content=DOCKED)
    page.locator("dialog[open]").wait_for()
    page.evaluate("scrollTo(0, 0)")
    page.screenshot(path=ROOT / "docs/report.png")


def failed_gate(browser):
    harness.replay(ROOT / "examples/before.toml", out="reports/before")
    harness.replay(ROOT / "examples/after.toml", out="reports/latest", baseline="reports/before")
    page = browser.new_page(viewport={"width": 1200, "height": 660})
    page.goto(Path("reports/latest/report.html").resolve().as_uri())
    page.screenshot(path=ROOT / "docs/gate.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), chromium() as browser:
        efforts(browser)
        failed_gate(browser)
