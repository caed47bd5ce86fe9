"""report.html in a real browser, offline."""

import pytest
from playwright.sync_api import expect

from tests.integration.browser import chromium
from tests.project import PRICE, sums
from tests.server import call, say
from tests.test_reports import HOSTILE, hostile  # noqa: F401

BIG = 10**20 + 1


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def open_report(browser, project):
    faults, pages = [], []

    def open_page(fragment="", **options):
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on(
            "request", lambda request: request.url.startswith(("file:", "blob:", "data:")) or faults.append(request.url)
        )
        page.goto((project.folder / "reports/latest/report.html").as_uri() + fragment)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def regressed(project, server):
    flips = iter([True, False] * 4)

    def model(chat):
        number, careless = int(chat.question.split()[2]), "careless" in chat.prompt
        if chat.results:
            return [say(chat.results[0])]
        slips = (careless and number <= 15) or (not careless and number == 20) or (number == 21 and next(flips))
        return [call("sum_numbers", a=number, b=BIG if slips else 100)]

    server.model = model
    problems = [
        {**p, "solution": p["question"][8:-1], "tags": ["first"] * (n < 3), "difficulty": n % 3}
        for n, p in enumerate(sums(120))
    ]
    top = 'efforts = ["low", "high"]\nrepeats = 2\nconcurrency = 1'
    project.write(problems, top, PRICE, '[prompts]\np = "Be careful now."').run("record", "--out", "base")
    project.write(problems, top, PRICE, '[prompts]\np = "Be careless now."').run("record", "--baseline", "base", code=1)


def test_from_the_verdict_to_the_first_wrong_step(regressed, open_report):
    page = open_report()
    expect(page.locator("h1")).to_contain_text("Regressed")
    assert page.locator("figcaption").all_inner_texts() == [
        "Accuracy against cost",
        "Accuracy by difficulty",
    ]
    rows = page.locator("#grid tbody tr")
    expect(rows).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(120)
    for label, choice, count in (
        ("Show", "fixed", 1),
        ("Show", "broke", 15),
        ("Tag", "first", 3),
        ("Cause", "wrong_operand", 3),
    ):
        page.get_by_role("combobox", name=label).select_option(choice)
        expect(rows).to_have_count(count)
    page.get_by_label("Search").fill("is 2 +")
    rows.get_by_role("link").first.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("article h3")).to_have_text(["Baseline: m / p / low, repeat 1", "Now: m / p / low"])
    expect(dialog.locator(".fault")).to_contain_text(
        f"First wrong step1. sum_numbers(a=2, b={BIG}) → {BIG + 2}a: question · b: nowhere"
    )
    assert (dialog.locator("del").inner_text(), dialog.locator("ins").inner_text()) == ("careful ", "careless ")
    dialog.get_by_role("link", name="repeat 2").click()
    expect(open_report("#" + page.url.partition("#")[2]).locator("[aria-current]")).to_contain_text("repeat 2")

    # By keyboard, in the dark, on a phone.
    page = open_report(viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 26)"
    for key in ("Tab", "Enter", *["Tab"] * 5, "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#episode-title")).to_have_text("data / p2")
    expect(page.get_by_role("dialog")).to_contain_text("Now: m / p / high")
    page.keyboard.press("Escape")
    expect(page.locator(".cell:focus")).to_have_text("✗ 0/2 wrong_operandbroke")


def test_users_text_stays_text(hostile, open_report):  # noqa: F811
    hostile.run("replay", "--baseline", "base", code=3)
    page = open_report()
    page.locator("#grid .cell.bad").first.click()
    expect(page.get_by_role("dialog")).to_contain_text(HOSTILE[:45])
    assert page.locator("img").count() == 0


def test_a_large_run_keeps_its_failures_and_says_what_it_left_out(project, open_report, monkeypatch):
    monkeypatch.setattr("harness.reports.html.TRANSCRIPT_BYTES", 3000)
    project.run(
        "report", project.imported("run", {("p", "m", None): [True] * 990 + [False] * 10}), "--out", "reports/latest"
    )
    page = open_report()
    expect(page.locator("#left-out")).to_contain_text("correct episodes, 0 failures")
    page.get_by_label("Search").fill("p989")
    page.locator("#grid .cell").click()
    expect(page.get_by_role("dialog")).to_contain_text("Left out to keep this page small")
