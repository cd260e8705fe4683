import os
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from reports import KINDS, LONG, ODD, change, measure

from prognome import predict, train, write_report

A4_TEXT_WIDTH = 673  # CSS pixels, within the page's margins
CUT_OFF = """() => [...document.querySelectorAll('body *')].filter(element => {
    const box = element.getBoundingClientRect();
    return box.width && (box.left < 0 || box.right > innerWidth + 1
        || element.scrollWidth > element.clientWidth + 1 && element.clientWidth);
}).map(element => element.outerHTML.slice(0, 80))"""
# On a phone a wide table scrolls, and nothing else may.
CUT_OFF_ON_A_PHONE = CUT_OFF.replace("body *", "body *:not(table, table *)")
HIDDEN = """() => [...document.querySelectorAll('main :is(img, table, li, p, summary)')]
    .filter(each => !each.matches('.download, .hint, p:empty') && !each.checkVisibility()).length"""
OPEN_FOLDS = "open => document.querySelectorAll('details').forEach(fold => fold.open = open)"
FIRST_SCREEN_END = """() => Math.max(...[...document.querySelectorAll(
    '.verdict, .key-figures, .overview img')].map(each => each.getBoundingClientRect().bottom))"""
# An SVG clips what runs past its edge, so each is opened and its texts are measured.
CLIPPED = """() => [...document.querySelectorAll('img[src*="svg+xml"]')].flatMap(image => {
    const holder = document.body.appendChild(document.createElement('div'));
    const bytes = Uint8Array.from(atob(image.src.split(',')[1]), letter => letter.charCodeAt(0));
    holder.innerHTML = new TextDecoder().decode(bytes);
    const frame = holder.querySelector('svg').getBoundingClientRect();
    return [...holder.querySelectorAll('text')].filter(text => {
        const box = text.getBoundingClientRect();
        return box.left < frame.left - 1 || box.right > frame.right + 1
            || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
    }).map(text => text.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


def opened(browser, result, folder, person=None):
    """Return the page, and whatever it logged or asked for."""
    write_report(result, folder / "report.html", title=ODD, person=person)
    page, events = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("request", lambda request: events.append(request.url))
    page.goto((folder / "report.html").as_uri())
    return page, [event for event in events if event != page.url]


@pytest.mark.parametrize("kind", KINDS)
def test_a_report_is_silent_whole_and_self_contained(browser, tmp_path, kind):
    page, events = opened(browser, kind(), tmp_path)
    assert events == []
    assert ODD in page.inner_text("h1")
    assert page.locator("i, script").count() == 0
    assert "never-shown" not in page.content()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
    assert page.evaluate(
        "[...document.links].every(a => !a.hash || document.querySelector(a.hash))"
    )
    assert page.evaluate(FIRST_SCREEN_END) <= 800
    assert bool(page.evaluate(HIDDEN)) == bool(page.locator("details").count())
    page.evaluate(OPEN_FOLDS, True)
    assert page.evaluate(CUT_OFF) == []
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(CUT_OFF_ON_A_PHONE) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.evaluate(OPEN_FOLDS, False)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    assert page.evaluate(HIDDEN) == 0
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate(CLIPPED) == []


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_a_patients_page_prints_on_one_sheet(browser, tmp_path, paper):
    data = change().problem.dataset
    patient = replace(data, X=data.X[:1] + 40, table=data.table[[LONG]][:1].set_axis([ODD]))
    page, events = opened(browser, predict(train(change()), patient), tmp_path, ODD)
    assert (events, page.locator("i, script").count()) == ([], 0)
    assert ODD in page.inner_text("h1")
    assert "overall level" in page.inner_text("main")
    assert page.evaluate(CUT_OFF) == []
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
    assert page.evaluate(CLIPPED) == []


def test_the_edges_download_from_the_page_alone(browser, tmp_path):
    page, _ = opened(browser, measure(), tmp_path)
    page.evaluate(OPEN_FOLDS, True)
    with page.expect_download() as download:
        page.click("a[download]")
    edges = pd.read_csv(download.value.path(), sep="\t")
    assert set(edges.node_1[:8]) == {"'=1+1"}
    assert set(edges.node_2[:8]) >= {ODD, "d"}
