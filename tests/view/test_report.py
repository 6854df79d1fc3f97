"""The page of many sessions."""

import re

import pytest
from selenium.webdriver.support.select import Select

from subagent_otel.cli import show_question
from tests.support import RECORDINGS
from tests.view.browser import PHONE
from tests.view.support import cells, fleet, show, shown


@pytest.fixture
def report(page, home):
    page.open(fleet(home / "projects"))
    return page


def rows(page, panel):
    script = "[...document.querySelectorAll(arguments[0])].map(row => [...row.cells].map(cell => cell.textContent))"
    return page.evaluate(script, f"#{panel} tbody tr")


def test_the_pages_figures_are_the_terminals(page):
    page.open(RECORDINGS)
    page.evaluate("document.querySelectorAll('.more').forEach(button => button.click())")
    for key in ("day", "project", "type"):
        assert_same_figures(page, key)


def assert_same_figures(page, key):
    sums, _, spreads = show(RECORDINGS, "--by", key, env={"COLUMNS": "200"}).partition("Cost and time")
    assert page.cards()["API-equivalent cost"] == cells(sums, "Total")[-1]
    assert page.cards()["Tokens"] == cells(sums, "Total")[-2]
    drawn = rows(page, f"by-{key}")
    assert drawn
    for name, runs, lost, *spread, cost in drawn:
        name = name.removesuffix(" (main threads)") + " "
        assert cells(sums, name)[-1] == cost
        if runs:
            assert cells(sums, name)[1:3] == [runs, lost]
        if all(spread):
            assert cells(spreads, name)[1:] == spread


def test_the_costliest_subagent_comes_first_with_its_project_and_session(report):
    assert report.texts("#costs a")[0] == "reviewer Audit payments"
    assert "claude-code" not in report.texts("#costs a")
    report.follow("Check the cart", within="#costs")
    assert report.facts()["Project"] == "shop"
    assert report.facts()["Session"].startswith("Review the basket")


def test_a_heading_sorts_and_then_reverses(report):
    report.find("#by-project th button").click()
    assert report.texts("#by-project a") == ["blog", "shop"]
    report.find("#by-project th button").click()
    assert report.texts("#by-project a") == ["shop", "blog"]


def test_a_filter_changes_every_figure(report):
    report.follow("blog", within="#by-project")
    assert report.cards()["Subagent runs"] == "2"
    assert report.texts("#by-day a") == ["2026-06-02"]
    Select(report.find("#type")).select_by_visible_text("Explore")
    assert report.cards()["API-equivalent cost"] == "$0.0017"
    report.find("#clear").click()
    assert report.cards()["Subagent runs"] == "5"


def test_words_filter(report):
    report.search("shop find")
    assert report.texts("#costs a") == ["Explore Find callers"]


def test_a_filter_that_matches_nothing(report):
    report.search("zzz")
    assert report.texts("#panels") == ["No run matches these filters."]


def test_lost_opens_the_page_on_the_losses(page, home):
    page.open(fleet(home / "projects"), "--lost")
    assert page.texts("#costs a") == ["reviewer Audit payments", "linter Check the style"]


def test_a_link_to_an_agent_opens_it(report):
    address = report.find("#costs").find_element("partial link text", "Find drafts").get_attribute("href")
    report.browser.get("about:blank")
    report.browser.get(address)
    assert report.texts("#details p")[0] == "Find drafts"


def test_from_an_agent_to_its_timeline_and_back(report):
    report.follow("Check the cart", within="#costs")
    report.find("#details .action").click()
    assert report.texts("h1") == ["Review the basket"]
    assert report.texts("[aria-selected] .name") == ["general-purpose Check the cart"]
    report.follow("All sessions")
    assert report.texts("h1") == ["3 sessions"]


def test_it_fits_a_phone(report):
    report.resize(PHONE)
    assert report.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert report.cut_off("td, .cause *") == []


def test_calls_that_are_left_out_are_said_to_be(page, home, monkeypatch):
    monkeypatch.setattr(show_question, "_SESSIONS_WITH_CALLS", 2)
    monkeypatch.setattr(show_question, "_CALLS_LISTED", 0)
    shown(fleet(home / "projects"), "--html", page.path)
    page.browser.get(page.path.as_uri())
    assert "This page leaves the calls out" in page.find("#details").text
    assert re.fullmatch(r"subagent-otel show [\w-]{36} --html session\.html", page.find("#details pre").text)
