"""What a newcomer does with a page: reads a failure, takes a table away, follows a link."""

import csv
import io
import json
import shlex
from pathlib import Path

import lab
import pytest
from report_browser import overflows, section
from report_runs import Lessons, doors

from jc_envs.experiments import compare, tabulate_runs
from jc_envs.experiments.report import Point, episodes, line_plot, page_data

pytestmark = pytest.mark.slow

QUIET = {"seeds": 1, "progress": False}


@pytest.fixture(scope="module")
def pruners(tmp_path_factory):
    """Two runs of one env, in folders whose names a shell must quote."""
    folder = tmp_path_factory.mktemp("pruners") / "my runs #1"
    policies = ["full", "top-k", "random", "oracle", "empty"]
    for tasks in (6, 8):
        out = folder / f"it's {tasks}"
        compare("JointCore-AND-v0", policies, eval_tasks=tasks, out=out, **QUIET)
    tabulate_runs(folder, out=folder.parent / "all.html")
    return folder


def test_the_page_says_what_the_task_is_what_each_policy_does_and_what_a_weight_is(visit, pruners):
    page = visit(pruners / "it's 6")
    assert len(page.inner_text(".introduction").split()) > 5
    does = section(page, "Policies and terms").locator("table").first.locator("td:last-child")
    assert len(set(does.all_inner_texts()) - {""}) == 5
    assert "Memory is measured in weights: this env gives" in page.inner_text("main")


@pytest.mark.parametrize("policy", ["top-k", "random", "oracle", "empty"])
def test_shown_and_left_out_add_up_to_the_whole_memory(visit, pruners, policy):
    def counts(label):
        page = visit(pruners / "it's 6", view=f"#episode={label}/0/test-1")
        title = page.locator(".pane li > details > summary").nth(1).inner_text()
        return [int(word) for word in title.split() if word.isdigit()]

    [whole], (shown, left_out, *needed) = counts("full"), counts(policy)
    assert shown + left_out == whole
    if policy == "oracle":
        assert not needed
    if policy == "empty":
        assert needed[0] == counts("oracle")[0] > 0


def test_a_needed_record_that_retrieval_left_out_is_shown_with_its_text(visit, tmp_path):
    documents = ["Which capital is which", "It is Rome", "Tea is hot"]
    line = {"question": "Which capital?", "answer": "Rome", "documents": documents, "evidence": [1]}
    (file := tmp_path / "q.jsonl").write_text(json.dumps(line))
    compare(str(file), ["bm25:1"], eval_split="all", out=tmp_path / "run", **QUIET)
    page = visit(tmp_path / "run")
    page.get_by_text("Memory: 1 record shown, 2 left out, 1 of them needed").click()
    page.get_by_text("Left out by").click()
    assert page.inner_text(".record.needed .text") == "It is Rome"


def test_the_explain_command_of_a_merged_page_runs_as_shown(visit, pruners, cli):
    page = visit(pruners.parent / "all.html")
    page.select_option("[name=benchmark]", index=1)
    page.select_option("[name=policy]", "empty")
    page.select_option("[name=outcome]", "failure")
    program, *words = shlex.split(page.inner_text(".pane code"))
    assert (program, words[:2]) == ("jc-envs", ["explain", str(pruners / "it's 8")])
    assert words[2] in cli(*words).stdout
    assert str(pruners.parent) not in (pruners.parent / "all.html").read_text("utf-8")


def test_runs_of_one_env_can_be_told_apart_and_the_navigation_fits(visit, pruners):
    page = visit(pruners.parent / "all.html", 360)
    assert page.locator("[name=benchmark] option").all_inner_texts() == [
        "JointCore-AND-v0 [1] (eval_tasks=6)",
        "JointCore-AND-v0 [2] (eval_tasks=8)",
    ]
    edges = page.locator("nav a").evaluate_all(
        "all => all.map(a => a.getBoundingClientRect().right)"
    )
    assert max(edges) <= 360 and not overflows(page)
    with page.expect_download() as download:
        page.get_by_text("Save SVG").last.click()
    assert "JointCore-AND-v0 [2], model-free, eval_tasks=8" in download.value.path().read_text()


def test_a_table_can_be_copied_and_saved_and_its_text_stays_text(visit, tmp_path):
    doors({"=1+1, _x": "none", "notes": lab.Notes}, out=tmp_path, seeds=3)
    page = visit(tmp_path)
    controls = section(page, "Results").locator(".controls").first

    def saved(name):
        with page.expect_download() as download:
            controls.get_by_text(name).click()
        return download.value.path().read_text("utf-8-sig")

    header, first, second = csv.reader(io.StringIO(saved("CSV")))
    assert (header[:2], first[0], second[1]) == (["Policy", "Success %"], "'=1+1, _x", "100.0")
    assert float(first[header.index("Gap to the leader (points)")]) == float(first[1]) - 100
    assert r"=1+1, \_x &" in saved("LaTeX")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    controls.get_by_text("Copy").click()
    controls.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert [line.split("\t") for line in copied.splitlines()] == [header, first, second]


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    doors({"lessons": Lessons}, rounds=8, train_tasks=1, seeds=1, out=folder)
    return folder


def test_on_a_phone_a_tapped_episode_comes_into_view(visit, deep):
    page = visit(deep, 360)
    page.locator("#episode-list").evaluate("list => list.scrollIntoView(false)")
    page.locator("#episode-list a").nth(2).click()
    assert 0 <= page.locator(".pane h3").bounding_box()["y"] < 400


def test_a_deep_ancestry_stays_wide_and_back_keeps_its_opened_levels(visit, deep):
    page = visit(deep, 360, view="#episode=lessons/0/test-1")
    assert page.evaluate("document.activeElement.id") == "reader"
    for level in range(14):
        page.locator(".pane details:not([open]) > summary").first.click()
        page.wait_for_function(f"() => history.state?.opened.length === {level + 1}")
    texts = page.locator(".record > .text:not(:empty)")
    assert min(texts.evaluate_all("all => all.map(text => text.offsetWidth)")) > 200
    page.get_by_role("link", name="read the episode").last.click()
    page.wait_for_function("() => !document.querySelector('.pane details[open]')")
    assert page.evaluate("document.activeElement.id") == "reader"
    page.go_back()
    page.wait_for_function("() => document.querySelectorAll('.pane details[open]').length === 14")


def test_a_tool_call_is_shown_as_a_call(visit, tmp_path):
    call = json.dumps({"name": "refund", "arguments": {"order": "A7", "amount": 5}})
    doors(["none"], actor=lambda *_: call, eval_tasks=1, seeds=1, out=tmp_path)
    assert visit(tmp_path).inner_text(".pane .action").startswith('refund(order="A7", amount=5)')


def test_the_manual_states_the_limits_that_the_page_has():
    manual = " ".join((Path(__file__).parents[3] / "docs/reports.md").read_text("utf-8").split())
    assert (
        f"{episodes.MOST_EPISODES:,} episodes, {episodes.TRANSCRIPT_BYTES / 1e6:g} MB of "
        f"transcripts and {episodes.ANCESTRY_BYTES / 1e6:g} MB of ancestry"
    ) in manual
    assert f"{page_data.LONGEST_TEXT:,} characters" in manual
    assert f"{page_data.LONGEST_LIST} records" in manual


def test_tiny_dollars_have_no_exponent():
    svg = line_plot("Cost", {"a": [Point(1e-5, 0), Point(6e-5, 1)]}, "Dollars", "Success").draw()
    assert ">0.00002<" in svg and "e-05<" not in svg
