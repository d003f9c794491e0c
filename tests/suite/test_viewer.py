import shutil
from pathlib import Path

import numpy as np
import pytest

import clenvs
from clenvs.suite import runner
from clenvs.suite.report import writer
from clenvs.suite.spec import read_suite
from tests.suite.browser import opened
from tests.suite.conftest import Inline
from tests.suite.diarist import MARKUP, RIDDLES

SEEDS = [0, 1, 2, 3, 4, 9]
SUITE = f"""
envs = [{{ id = "{RIDDLES}", timing = "random" }}]
agents = [{{ name = "diarist", kept = 8, padding = "\N{OWL} " }}, "vandal"]
seeds = {SEEDS}
"""


def report(store, characters=writer.TRANSCRIPT_CHARACTERS):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "charts", lambda *_, **__: [])  # they take seconds
        patch.setattr(writer, "TRANSCRIPT_CHARACTERS", characters)
        return writer.write_report(store).files[-1].as_uri()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    (folder / "suite.toml").write_text(SUITE, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "LocalEngine", Inline)
        runner.run_suite(read_suite(folder / "suite.toml"), folder / "out", workers=1)
    return folder / "out"


@pytest.fixture(scope="module")
def tab(store):
    report(store)
    with opened(store / "report.html") as page:
        yield page


@pytest.fixture
def page(tab, store):
    tab.set_viewport_size({"width": 1200, "height": 900})
    tab.goto((store / "report.html").as_uri())
    return tab


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def search(page, query):
    page.fill("#query", query)
    page.wait_for_selector("#found:has-text('Found')")
    return page.inner_text("#found")


def test_the_arms_stand_side_by_side_as_they_are_stored(page, store):
    page.select_option("#world", "1")
    page.fill("#instance", "10")
    page.click("#stateful summary:has-text('system prompt')")
    page.click("#stateful summary:has-text('memory update')")
    page.click("#next")  # what was unfolded stays so
    page.click("#next")
    for arm in ("stateful", "stateless"):
        lines = clenvs.load(store).transcript(RIDDLES, "diarist", 1, arm)
        lines, expected = [line for line in lines if line["instance"] == 12], []
        for line in lines:
            expected += [each["text"] for each in line["asides"] if not each["after"]]
            expected += filter(None, [line["action"], line["observation"]])
            expected += [each["text"] for each in line["asides"] if each["after"]]
        assert texts(page, f"#{arm} pre") == expected
        assert texts(page, f"#{arm} h4") == [f"{arm}: reward {lines[-1]['reward']:g} in 2 steps"]
    left, right = (page.locator(arm).bounding_box() for arm in ("#stateful", "#stateless"))
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)


def test_each_worlds_own_drifts_are_marked(page, store):
    schedules = clenvs.load(store)[RIDDLES, "diarist"].schedules
    assert schedules[0].starts != schedules[1].starts
    for seed in (0, 1):
        own, found = schedules[seed], []
        page.select_option("#world", str(seed))
        page.fill("#instance", "0")
        while page.is_enabled("#next-drift"):
            page.click("#next-drift")
            found.append((int(page.input_value("#instance")), page.inner_text("#place .drift")))
        assert found == [
            (own.starts[place], f"drift {'back ' * (place in own.returns)}to concept {concept}")
            for place, (concept, _, _) in enumerate(own.phases)
            if place
        ]
        assert page.locator("#timeline .drift").count() == len(found)
    page.click("#last")
    assert texts(page, "#place .drift") == []


def test_the_memorys_change_is_shown_up_to_the_last_instance(page, store):
    last = clenvs.load(store)[RIDDLES, "diarist"].stateful.shape[1] - 1
    for instance in (9, last):
        page.fill("#instance", str(instance))
        gone, come = ([text.split()[2] for text in texts(page, tag)] for tag in ("del", "ins"))
        assert (gone, come) == ([f"0-{instance - 8}"], [f"0-{instance}"])
        assert texts(page, "#change small") == ["3 lines unchanged"]


def test_a_difference_holds_both_memories_whole(page):
    rng, source = np.random.default_rng(0), Path(writer.__file__).with_name("viewer_texts.js")
    pairs = [[rng.integers(9, size=rng.integers(12)).tolist() for _ in "ab"] for _ in range(100)]
    code = f"pairs => {{ {source.read_text()}; return pairs.map((x) => difference(...x)); }}"
    *found, trimmed = page.evaluate(code, [*pairs, [[0, 1, 0, 2, 0, 3], [0, 2, 0, 3, 0, 4]]])
    for pair, runs in zip(pairs, found, strict=True):
        assert pair == [
            [line for change, lines in runs if change != other for line in lines]
            for other in ("ins", "del")
        ]
    assert [line for change, lines in trimmed if change == "same" for line in lines] == [0, 2, 0, 3]


def test_a_search_covers_every_lifetime_and_aside(page, store):
    length = clenvs.load(store)[RIDDLES, "diarist"].stateful.shape[1]
    assert search(page, "NOTED answer 1-5 ").startswith(f"Found in 1 of the {4 * length} instances")
    page.click("#hits button")
    assert (page.input_value("#world"), page.input_value("#instance")) == ("1", "5")
    assert page.locator("#arms mark").all_inner_texts() == ["noted answer 1-5 "]

    assert search(page, "\N{OWL} answer 0-3 ").startswith("Found in 8 of")  # while it is remembered
    assert set(texts(page, "#hits small")) == {"stateful system, stateful memory"}
    page.select_option("#scope", label="observation")
    assert search(page, "answer 0-3 ").startswith("Found in 2 of")  # once for each agent
    assert search(page, "answer .-3").startswith("Found in 0 of")
    search(page, "riddle")
    while page.locator("#hits .more").count():
        page.click("#hits .more")
    assert page.locator("#hits .hit").count() == 4 * length


def test_any_text_is_shown_as_text_and_fits_a_narrow_screen(page):
    page.set_viewport_size({"width": 360, "height": 700})
    search(page, "<img src=x onerror=alert(1)>")
    page.click("#hits button")
    assert texts(page, "#stateful .action") == [f"{MARKUP}?"]
    assert texts(page, "#stateful summary")[1].startswith(MARKUP)
    assert (page.title(), page.locator("img").count()) == ("clenvs report: out", 0)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    upper, lower = (page.locator(arm).bounding_box() for arm in ("#stateful", "#stateless"))
    assert upper["y"] + upper["height"] <= lower["y"]


class Silent(clenvs.Agent):
    def act(self, observation, info):
        return ""


def test_an_empty_reply_is_labelled(page, tmp_path, cli, inline):
    label = "each => getComputedStyle(each, '::before').content"
    assert page.locator(".action").first.evaluate(label) == "none"
    cli("run", RIDDLES, "--agent", f"{__name__}:Silent", "--seeds", 1, "--out", tmp_path)
    page.goto(report(tmp_path))
    assert page.locator(".action").first.evaluate(label) == '"empty reply"'


def test_it_says_what_it_leaves_out_and_how_to_read_that(page, store, tmp_path, monkeypatch):
    assert "6 worlds. Left out of this page: worlds 2 to 4, 9. " in page.inner_text("#omitted")
    monkeypatch.chdir(store.parent)
    lines = eval(page.inner_text("#omitted code"), {"clenvs": clenvs})
    assert lines[0]["observation"] == "riddle 2-0 first"

    page.goto(report(shutil.copytree(store, tmp_path / "small"), characters=30_000))
    page.fill("#instance", "1000")
    shown, last = int(page.input_value("#instance")), lines[-1]["instance"]
    assert 0 < shown < last - 1
    assert f"instances {shown + 1} to {last} of world 0;" in page.inner_text("#omitted")
    assert texts(page, "#stateless .observation")[0] == f"riddle 0-{shown} first"


def test_a_released_store_is_shown_even_without_one_arms_transcripts(page, tmp_path):
    old = shutil.copytree(Path(__file__).parent / "stores/format-1", tmp_path / "old")
    for path in old.glob("transcripts/*/*/stateless*"):
        path.unlink()
    page.goto(report(old))
    assert texts(page, "h4") == ["stateful: reward 0 in 1 step", "stateless: no transcript"]
    assert texts(page, "ins")[0].startswith("I remember <b>")
    page.fill("#instance", "9")
    assert page.inner_text("#change") == "The store does not have the memory after this instance."
