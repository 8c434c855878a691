import csv
import json
import re
import shlex
from collections import Counter

import lab
import pytest
from report_browser import cells, listed, overflows, section
from report_runs import MARKUP, Lessons, doors, thinker

from jc_envs import Record
from jc_envs.experiments import compare
from jc_envs.experiments.report import Point, episodes, interval_plot, line_plot, write_page
from jc_envs.experiments.running.store import open_run
from jc_envs.sections import Card, Cell, Document, Section, Table

pytestmark = pytest.mark.slow

ODD = "_기억 $x^$ <i>'s</i>"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    policies = {"none": "none", "lessons": Lessons, ODD: (Lessons, lab.keep_last)}
    doors(policies, actor=thinker, env_args={"greeting": MARKUP}, eval_every=1, out=folder)
    return folder


def addresses(folder, **wanted):
    with (folder / "episodes.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if wanted.items() <= row.items()]
    return {"{policy}/{seed}/{id}".format(**row) for row in rows}


def test_the_page_shows_the_summarys_figures_and_only_sections_that_apply(visit, run):
    page, summary = visit(run), json.loads((run / "summary.json").read_text())
    assert page.locator("h2").all_inner_texts() == [
        *("Results", "Policies and terms", "Paired comparisons", "Learning", "Task types"),
        *("Seeds", "Costs", "Pruning", "One search", "Episodes", "Settings"),
    ]
    assert "12 of 12 test tasks; 2 seeds" in page.inner_text("header")
    assert [row[:3] for row in cells(section(page, "Results"))] == [
        [
            label,
            f"{100 * own['success']:.1f}",
            "[{:.1f}, {:.1f}]".format(*(100 * end for end in own["success_ci"])),
        ]
        for label, own in summary["policies"].items()
    ]
    test, row = summary["comparisons"][0], cells(section(page, "Paired comparisons"))[0]
    assert row[:3] == ["lessons", "none", f"{100 * test['difference']:+.1f}"]
    assert row[3].endswith(f"p = {test['p_holm']:.3f}")
    for plot in page.locator("figure svg").all_text_contents():
        assert ODD in plot
    held_out, training = section(page, "Learning").locator("svg").all_text_contents()
    assert ("none" in held_out, "none" in training) == (True, False)
    # The search reads all four records once more, and saves all but the note.
    full = 7 + len(MARKUP) + 10 + 5
    assert cells(section(page, "Pruning")) == [
        [ODD, "1.00", f"{full - 5}.0", "95%", f"{full}.0", "no", "only from 2 uses"]
    ]


def test_filters_agree_with_the_episodes_file(visit, run):
    page = visit(run)
    assert listed(page) == addresses(run)
    wanted = {}
    for name, value, column, stored in [
        ("outcome", "failure", "success", "0"),
        ("seed", "1", "seed", "1"),
        ("policy", "none", "policy", "none"),
        ("phase", "test", "phase", "test"),
        ("type", "cat", "task_type", "cat"),
    ]:
        page.select_option(f"[name={name}]", value)
        wanted[column] = stored
        assert listed(page) == addresses(run, **wanted) != set()
    visit(run)
    page.fill("[name=text]", " TEST/07")
    assert listed(page) == addresses(run, task_id="test/07")
    page.fill("[name=text]", "nothing")  # Only in a record that the pruner hides.
    assert addresses(run, policy="lessons") <= listed(page)
    assert not listed(page) & addresses(run, policy="none")
    page.fill("[name=text]", "no such words")
    assert listed(page) == set()
    assert page.inner_text("#reader") == ""


def test_an_episode_is_read_with_its_memory_and_where_that_came_from(visit, run):
    page = visit(run)
    page.get_by_role("link", name="lessons/1/test-2", exact=True).click()
    assert page.inner_text(".pane .thought") == f"I think {MARKUP}"
    page.get_by_text("Memory: 4 records shown").click()
    lesson = page.locator(".record", has_text="lesson-2").first
    assert "abstraction, round 2" in lesson.inner_text()
    assert lesson.locator(".text").inner_text() == MARKUP
    lesson.get_by_text("Made from 4 records").click()
    source = lesson.locator(".record").first
    source.get_by_text("Shown when it was made").click()
    assert "lesson-1 abstraction, round 1" in source.locator(".record").first.inner_text()
    source.get_by_role("link").click()
    page.get_by_role("heading", name="lessons/1/r2-0").wait_for()


def test_two_policies_side_by_side_on_one_task(visit, run):
    page = visit(run)
    page.select_option("[name=outcome]", "failure")
    page.select_option("#beside", ODD)
    failed, other = page.locator(".pane h3").all_inner_texts()
    assert failed in addresses(run, policy="none", success="0")
    assert other == failed.replace("none", ODD)
    assert shlex.split(page.inner_text(".pane code")) == ["jc-envs", "explain", str(run), failed]
    assert "Add --actor py:MODULE.NAME" in page.inner_text(".pane .needs")
    assert page.locator(".differs").count() == 2
    assert page.get_by_text("Memory: 1 record shown, 3 left out").count() == 1
    left, right = (pane.bounding_box() for pane in page.locator(".pane").all())
    assert left["y"] == right["y"]


@pytest.mark.parametrize("width", [1280, 360])
def test_nothing_runs_off_the_screen_and_plots_stay_legible(visit, run, width):
    page = visit(run, width)
    page.select_option("#beside", ODD)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert not overflows(page)
    heights = "texts => texts.map(text => text.getBoundingClientRect().height)"
    assert min(page.locator("svg text").evaluate_all(heights)) >= 9


def test_jointcore_has_pruning_by_condition_and_family_and_a_drawn_search(visit, tmp_path):
    policies = ["full", "one-by-one", "jointcore"]
    compare("JointCore-v0", policies, eval_tasks=18, seeds=1, out=tmp_path, progress=False)
    page = visit(tmp_path, 360)
    assert section(page, "Pruning").locator("h3, summary").all_inner_texts()[:3] == [
        "Pruning, where the condition holds",
        "Pruning, where the condition fails and the empty memory is enough",
        "Minimum % by family, where the condition holds",
    ]
    assert len(cells(section(page, "Task types"))) == 9
    drawn = section(page, "One search").locator("details").first
    episode = re.search(r"jointcore/0/(\S+),", drawn.inner_text())[1]
    with open_run(tmp_path) as store:
        search = store.transcript("jointcore", 0, episode).search
    coloured = "rows => rows.map(row => [...row.querySelectorAll('.in')].map(c => c.cellIndex - 1))"
    expected = [*(sorted(kept) for kept, _ in search.queries), sorted(search.kept)]
    assert drawn.locator("tbody tr").evaluate_all(coloured) == expected
    assert len(search.kept) > 1
    assert not overflows(page)


def test_modes_are_shown_over_time(visit, tmp_path):
    small = {"rounds": 2, "train_tasks": 8, "eval_tasks": 4, "seeds": 1, "progress": False}
    [row] = compare("HiddenRule-v0", ["anti-persistence"], out=tmp_path, **small)
    plot = section(visit(tmp_path), "Modes").locator("svg").text_content()
    used = {mode for round in row["rounds"] for mode in round["modes"]}
    assert len(used) > 1
    assert all(mode in plot for mode in used)


def test_errors_stand_apart_from_failures(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_FAULTS", str(tmp_path))
    (tmp_path / "learn").touch()
    doors({"notes": lab.Notes}, out=tmp_path)
    assert visit(tmp_path).locator("h2").all_inner_texts() == [
        *("Results", "Policies and terms", "Errors", "Settings")
    ]
    (tmp_path / "test-03").touch()
    doors({"none": "none"}, out=tmp_path, resume=True)
    page = visit(tmp_path)
    counts = [row[-3:] for row in cells(section(page, "Results"))]
    assert counts == [["0", "2", "24"], ["22", "2", "2"]]
    tracebacks = section(page, "Errors").locator("pre").all_text_contents()
    assert [text.count("lab.py") > 0 for text in tracebacks] == [True, True]
    assert "the door came off" in tracebacks[1]
    assert len(listed(page)) == 22


def test_thirty_policies_with_long_names_on_one_task_and_seed(visit, tmp_path):
    policies = {f"{'とても長い名前' * number}-{'x' * 3 * number}": "none" for number in range(30)}
    doors(policies, eval_tasks=1, seeds=1, out=tmp_path)
    page = visit(tmp_path, 360)
    assert [row[0] for row in cells(section(page, "Results"))] == list(policies)
    assert not overflows(page)
    inside = """svg => [...svg.querySelectorAll('text')].every(text => {
        const [own, all] = [text, svg].map(element => element.getBoundingClientRect());
        return own.left >= all.left && own.right <= all.right && own.bottom <= all.bottom + 1;
    })"""
    assert page.locator("figure svg").first.evaluate(inside)


def rarely_wrong(observation, history, seed):
    number = int(observation["task"][-3:-1])
    return "none" if number == 7 and len(observation["memory"]) > 1 else lab.DOORS[number % 3]


def test_a_sample_says_so_keeps_rare_failures_and_whole_tasks(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(episodes, "MOST_EPISODES", 24)
    policies = {"none": "none", "notes": lab.Notes}
    doors(policies, actor=rarely_wrong, rounds=0, seeds=8, out=tmp_path)
    page = visit(tmp_path)
    assert "A sample of 24 of the 192 episodes" in section(page, "Episodes").inner_text()
    sample = listed(page)
    assert sample & addresses(tmp_path, success="0")
    assert set(Counter(address.partition("/")[2] for address in sample).values()) == {2}


class Wordy(lab.Notes):
    def recall(self, task):
        return [
            Record(f"n{number}", f"{task.seed} {number} " + "<기>" * 9000) for number in range(9)
        ]


def test_long_memories_cannot_make_the_page_large(visit, tmp_path):
    doors({"wordy": Wordy}, rounds=0, out=tmp_path)
    page = tmp_path / "report.html"
    assert page.stat().st_size < 5_000_000
    assert re.search(r"A sample of \d of the 24 episodes", visit(page).inner_text("#sample"))


def test_a_studys_page(visit, tmp_path):
    lines = {ODD: [Point(1, 0.2, (0.1, 0.3)), Point(2, 0.4)], "one": [Point(1, 0.5, (0.4, 0.6))]}
    blocks = [
        MARKUP,
        Table(["Memory", "Loss"], [[MARKUP, Cell("1.0", MARKUP)], ["none", "–"]]),
        Card(MARKUP, MARKUP, [(MARKUP, MARKUP)]),
        line_plot(MARKUP, lines, "Round", "Loss", percent=True),
        interval_plot("Effects", {ODD: (0.1, (0, 0.2)), "b": (0, None)}, "Δ", reference=0),
    ]
    sections = [Section("Effect", blocks), Section("Empty", [])]
    page = visit(write_page(tmp_path / "study.html", Document(MARKUP, sections, notes=[MARKUP])))
    texts = page.locator("h1, .notes li, section > p, .card :is(small, h3, dt, dd)")
    assert texts.all_inner_texts() == [MARKUP] * 7
    assert cells(section(page, "Effect")) == [[MARKUP, "1.0", MARKUP], ["none", "–", ""]]
    assert page.locator("h2").count() == 1
    assert [ODD in plot for plot in page.locator("svg").all_text_contents()] == [True, True]
