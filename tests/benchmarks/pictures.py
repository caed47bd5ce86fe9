"""Takes the two screenshots in docs/: the real baseline, and the simulated model's efforts."""

import tempfile

import harness
from harness.problems.generators import generate
from harness.problems.problem import Problem
from tests.integration.browser import chromium
from tests.project import Project
from tests.server import Server, Simulated
from tests.shared import ROOT

EPISODE = "#dataset=short-chains&problem=chain-2-4&model=smollm2-1.7b&prompt=stepwise&effort=&repeat=1"
# The episode's dialog is moved down beside the charts, so that one picture shows both.
DOCKED = (
    "dialog { inset: auto 16px 16px auto; width: 560px; box-shadow: 0 6px 30px #0006 } dialog::backdrop { opacity: 0 }"
)

if __name__ == "__main__":
    problems = [Problem(**line) for line in generate("chains", 600, 1, range(2, 8))]
    with tempfile.TemporaryDirectory() as scratch, Server(Simulated(problems)) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 1180})
        page.goto((ROOT / "reports/baseline/report.html").as_uri() + EPISODE)
        page.add_style_tag(content=DOCKED)
        page.locator("dialog[open]").wait_for()
        page.screenshot(path=ROOT / "docs/report.png")

        model = f'base_url = "{server.url}"\nprice = {{ input = 2, output = 10 }}'
        project = Project(scratch).write(
            problems, 'efforts = ["minimal", "low", "medium", "high"]', model, name="SIMULATED"
        )
        harness.record(project.folder / "harness.toml", out=project.folder / "run")
        page.set_viewport_size({"width": 1200, "height": 1270})
        page.goto((project.folder / "run/report.html").as_uri())
        page.screenshot(path=ROOT / "docs/effort.png")
