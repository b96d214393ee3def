"""The explorer, in Chromium."""

import re
from dataclasses import dataclass
from dataclasses import field as member
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys

import stillwell as sw
from browser import Browser
from following import append
from serving import Listening

JOB = ["run", "--input", "in.csv", "--output", "out.csv", "--key", "sensor", "--state", "state"]
MARKUP = "<img src=x onerror=document.title=1><b>bold</b>"


@pytest.fixture(scope="module")
def chromium():
    with Browser() as started:
        yield started


@pytest.fixture
def page(chromium):
    yield chromium
    chromium.get("about:blank")
    # Refusals and a server that has ended are in the log too, as the network's.
    assert [it for it in chromium.get_log("browser") if it["source"] != "network"] == []


def field(name):
    return f'[data-field="{name}"]'


def drawn(page, name):
    """The heights of a chart's points, from 0 at the lowest to 1 at the highest."""
    path = page.one(f"{field(name)} path").get_attribute("d")
    ys = -np.array(re.findall(r"[ML]\S+ ([\d.]+)", path), float)
    return (ys - ys.min()) / (np.ptp(ys) or 1)


def test_a_key_is_found_by_keyboard_and_its_value_and_history_follow_the_job(page):
    Path("in.csv").write_text("sensor,x\n" + "".join(f"pump-{i},8\n" for i in range(100)))
    stages = ["smooth=ema(x, alpha=0.5, adjust=false)", "last=rolling_mean(x, window=10)"]
    with Listening(*JOB, "--follow", *(f"--stage={it}" for it in stages)) as job:
        page.get(job.url)
        page.shows("#condition", "Running")
        page.shows("#keys a", "pump-0")
        page.press("/", "pump-42")
        page.until(lambda: page.texts("#keys a") == ["pump-42"])
        page.press(Keys.ENTER)
        page.shows("#key-name", "pump-42")

        for x, smooth in [(16, "12"), (0, "6"), (12, "9")]:
            append("in.csv", f"pump-42,{x}\n")
            page.until(lambda it=smooth: page.texts(f"{field('smooth.value')} b") == [it])
        page.until(lambda: "9" in page.texts("#keys td"))
        assert page.switch_to.active_element.text == "pump-42"
        assert drawn(page, "smooth.value") == pytest.approx([2 / 6, 1, 0, 3 / 6], abs=1e-3)
        assert drawn(page, "last.values") == pytest.approx([0.5, 1, 0, 0.75], abs=1e-3)

        page.press(Keys.ENTER, Keys.LEFT, Keys.LEFT)
        assert page.texts(f"{field('smooth.value')} b") == ["6"]
        page.press("+")
        assert len(drawn(page, "smooth.value")) < 4
        page.press("0")
        assert len(drawn(page, "smooth.value")) == 4
        chart = page.one(f"{field('smooth.value')} svg")
        drag = ActionChains(page).move_to_element_with_offset(
            chart, chart.size["width"] // 2 - 2, 0
        )
        drag.click_and_hold().move_by_offset(-chart.size["width"] // 3, 0).release().perform()
        assert drawn(page, "smooth.value") == pytest.approx([0, 1])

        script = "return performance.getEntriesByType('resource').map(it => it.name)"
        assert all(url.startswith(job.url) for url in page.execute_script(script))
        job.stop()
    page.shows("#trouble", "does not answer")


def test_markup_in_keys_names_and_rejects_shows_as_text(page):
    stages = {MARKUP: sw.Changed().on("x"), "bins": sw.Histogram(edges=[0, 1, 2]).on("y")}
    rows = {f"k{MARKUP}": [MARKUP] * 5, "x": [MARKUP] * 5, "y": [0.5, 1.5, 1.5, 1.5, MARKUP]}
    with sw.Pipeline(key=f"k{MARKUP}", stages=stages, store="state", rejects="bad.csv") as pipe:
        pipe.process(pd.DataFrame(rows), offsets={MARKUP: 1})
        with sw.serve(pipe) as server:
            page.get(server.url)
            page.shows("#keys a", MARKUP)
            page.one("#keys a").click()
            for place in ["#key-name", "#fields h3", "#fields b", "#stages td", "#stage option"]:
                page.shows(place, MARKUP)
            for place in ["#keys th", "#offsets td", "#rejects td"]:
                page.shows(place, MARKUP)
            assert (page.title, page.texts("img, td b, h2 b, h3 b")) == ("Stillwell", [])
            bars = page.find_elements("css selector", f"{field('bins.counts')} rect")
            first, last = (float(bars[i].get_attribute("height")) for i in (0, -1))
            assert last / first == pytest.approx(3, rel=1e-3)


def test_a_stopped_store_is_paged_and_searched_behind_a_token(page):
    keys = [f"{i:02}" for i in range(40)]
    with sw.Pipeline(key=["a", "b"], stages={"m": sw.Mean().on("x")}, store="state") as pipe:
        pipe.process({"a": keys, "b": ["one"] * 40, "x": [1] * 40})
    with sw.serve("state", token="open") as server:
        page.get(server.url.replace("//", "//anyone:open@"))
        page.shows("#condition", "Stopped")
        page.shows("#workers", "Keys by shard")
        for button, start in [(None, 0), ("next", 15), ("next", 30), ("previous", 15)]:
            if button:
                page.one(f"#{button}").click()
            page.until(lambda at=start: page.texts("#keys a") == keys[at : at + 15])
        page.press("/", "07", Keys.TAB, "o")
        page.until(lambda: page.texts("#keys a") == ["07"])
        page.press("x")
        page.shows("#keys", "No key starts with “07, ox”")
        page.get(f"{page.current_url}&key=07&key=two")
        page.shows("#key-note", "has no state")


def test_a_job_without_a_store_shows_its_rates_and_says_what_is_missing(page):
    stages = {"m": sw.Mean().on("x")}
    with sw.Pipeline(key="k", stages=stages, workers=2) as pipe, sw.serve(pipe) as server:
        page.get(server.url)
        page.shows("#keys", "This job has no store")

        def has_rate():
            pipe.process({"k": range(100), "x": range(100)})
            return page.texts("#stages td.number") not in ([], ["0"])

        page.until(has_rate)
        page.shows("#workers", "worker 1")


def test_enter_waits_for_the_search_and_focus_stays_with_its_key(page):
    stages = {"m": sw.Mean().on("x")}
    with sw.Pipeline(key="k", stages=stages, store="state") as pipe, sw.serve(pipe) as server:
        pipe.process({"k": [f"pump-{i}" for i in range(100)], "x": range(100)})
        page.get(server.url)
        page.shows("#keys a", "pump-0")
        page.press("/", "pump-42", Keys.ENTER)
        page.shows("#key-name", "pump-42")

        page.get(f"{server.url}/#prefix=pump-4")
        page.until(lambda: page.texts("#keys a")[:2] == ["pump-4", "pump-40"])
        page.press("/", Keys.DOWN, Keys.DOWN)
        pipe.process({"k": ["pump-4!"], "x": [1]})
        page.shows("#keys a", "pump-4!")
        assert page.switch_to.active_element.text == "pump-40"


def test_a_key_shows_every_stage_and_field_with_all_their_digits(page):
    @dataclass
    class Visits:
        pages: dict[str, int] = member(default_factory=lambda: {f"p{i}": i for i in range(200)})
        visitor: int = 1234567890123456789

    @sw.stateful_map(state=Visits, output={"n": int})
    def visits(state, row):
        return 1

    stages = {"m": sw.Mean().on("x"), "visits": visits}
    with sw.Pipeline(key="k", stages=stages, store="state") as pipe, sw.serve(pipe) as server:
        for x in range(520):
            pipe.process({"k": ["a"], "x": [x]})
        page.get(f"{server.url}/#key=a")
        page.shows(field("visits.visitor"), "1234567890123456789")
        assert '"p199":199' in page.one(f"{field('visits.pages')} b").get_attribute("title")
