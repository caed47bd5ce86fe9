"""Takes the two screenshots in docs/, both of the real model's recordings."""

import tempfile
from pathlib import Path

import harness
from tests.integration.browser import chromium
from tests.shared import ROOT

EPISODE = "#dataset=arithmetic&problem=chain-20-3&model=smollm3-3b&prompt=tools&effort=none&repeat=1"
# The episode's dialog is moved down beside the charts, so that one picture shows both.
DOCKED = (
    "dialog#episode { inset: auto 16px 16px auto; margin: 0; width: 730px; height: 600px;"
    "box-shadow: 0 6px 30px #0006 } dialog#episode::backdrop { opacity: 0 }"
)


def efforts(browser):
    page = browser.new_page(viewport={"width": 1200, "height": 1180})
    page.goto((ROOT / "reports/baseline/report.html").as_uri() + EPISODE)
    page.add_style_tag(content=DOCKED)
    page.locator("dialog[open]").wait_for()
    page.evaluate("scrollTo(0, 0)")
    page.screenshot(path=ROOT / "docs/report.png")


def failed_gate(browser, scratch):
    harness.replay(ROOT / "examples/before.toml", out=scratch / "before")
    harness.replay(ROOT / "examples/after.toml", out=scratch / "after", baseline=scratch / "before")
    page = browser.new_page(viewport={"width": 1200, "height": 660})
    page.goto((scratch / "after/report.html").as_uri())
    page.screenshot(path=ROOT / "docs/gate.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        efforts(browser)
        failed_gate(browser, Path(scratch))
