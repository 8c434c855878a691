import csv
import io
import json
import os
import re
import shutil
from contextlib import ExitStack
from dataclasses import replace

import lab
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report_runs import doors

from jc_envs import UsageError
from jc_envs.experiments import compare, tabulate_runs
from jc_envs.experiments.report.formats import FORMATS, Overview
from jc_envs.experiments.results.merging import merge
from jc_envs.experiments.running.store import open_run

BOTH = {"none": "none", "notes": lab.Notes}
ODD = "=1+1 | <b>x</b> & 50% $y_1$ #{z} \\ ~^ *기억*"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    doors(BOTH, out=folder / "whole", eval_every=1)
    doors(BOTH, out=folder / "array/job-2", eval_every=1, seeds=1, first_seed=1)
    doors({"none": "none"}, out=folder / "array/job-10", eval_every=1, seeds=1)
    doors({"notes": lab.Notes}, out=folder / "array/job-11", eval_every=1, seeds=1)
    doors({ODD: "none"}, out=folder / "odd", eval_every=1, rounds=1)
    return folder


def table(*runs, **options):
    return list(csv.DictReader(io.StringIO(tabulate_runs(runs, format="csv", **options))))


def merged(*folders):
    with ExitStack() as opened:
        [benchmark], notes = merge([opened.enter_context(open_run(own)) for own in folders])
    assert notes == []
    return benchmark


def stored(folder):
    return json.loads((folder / "summary.json").read_text())


def test_a_job_array_merges_into_what_one_run_gives(runs):
    assert merged(*sorted((runs / "array").iterdir())).summary.to_dict() == stored(runs / "whole")
    for format in FORMATS:
        array, whole = (tabulate_runs(runs / own, format=format) for own in ("array", "whole"))
        assert array == whole


def test_the_csv_has_the_summarys_numbers(runs):
    expected = stored(runs / "whole")["policies"]
    rows = table(runs / "whole")
    assert [row["policy"] for row in rows] == ["none", "notes"]
    for row in rows:
        own = expected[row["policy"]]
        assert [float(row["success_low"]), float(row["success_high"])] == own["success_ci"]
        for name in ("success", "model_calls", "memory_cost", "episodes"):
            assert float(row[name]) == own[name]


def test_a_seed_in_two_runs_counts_once(runs):
    summary = merged(runs / "array/job-2", runs / "whole").summary.to_dict()
    assert summary["policies"] == stored(runs / "whole")["policies"]
    [note] = summary["notes"]
    assert "more than one run has seed 1" in note
    again = runs / "array/../whole", runs / "whole/run.sqlite"
    assert table(runs / "whole", *again) == table(runs / "whole")


def test_a_finished_seed_is_taken_over_one_with_errors(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_FAULTS", str(tmp_path))
    (tmp_path / "test-03").touch()
    doors(BOTH, out=tmp_path / "broken", eval_every=1)
    assert "(partial)" in tabulate_runs(tmp_path / "broken")
    assert [row["missing"] for row in table(tmp_path / "broken")] == ["2", "2"]
    summary = merged(tmp_path / "broken", runs / "whole").summary.to_dict()
    assert summary["policies"] == stored(runs / "whole")["policies"]


def test_a_policy_with_fewer_seeds_is_named(runs):
    assert "notes: only seed 1." in tabulate_runs([runs / "array/job-2", runs / "array/job-10"])


@pytest.mark.parametrize("format", FORMATS)
def test_other_settings_are_kept_apart_and_every_format_says_why(runs, format):
    text = tabulate_runs([runs / "whole", runs / "odd"], format=format)
    assert "rounds was 2 and is now 1" in text
    for condition in ("own actor py:reader", "12 of 12 test tasks", "3 demonstrations"):
        assert condition in text


def test_one_label_for_two_policies_is_never_pooled(runs, tmp_path):
    doors({"notes": (lab.Notes, lab.keep_last)}, out=tmp_path, eval_every=1, first_seed=2)
    rows = table(runs / "whole", tmp_path)
    assert [(row["policy"], row["episodes"], row["memory_cost"]) for row in rows] == [
        ("none", "24", "7"),
        ("notes [1]", "24", "22"),
        ("notes [2]", "24", "5"),
    ]
    assert "pruner was not set" in rows[0]["notes"]


def test_benchmarks_are_columns_and_actors_are_blocks(runs, tmp_path):
    compare("JointCore-OR-v0", ["full"], eval_tasks=4, seeds=1, out=tmp_path, progress=False)
    text = tabulate_runs([runs / "whole", tmp_path], metrics=["success", "steps"])
    first, second, table, _ = text.split("\n\n")
    assert first == "Doors-v0, py:reader: " + stored(runs / "whole")["verdict"]["text"]
    assert second.endswith(stored(tmp_path)["verdict"]["text"])
    envs, header, _, own, _, notes, free, full = (re.split(" {2,}", t) for t in table.splitlines())
    assert (envs, own, free) == (
        ["", "Doors-v0", "JointCore-OR-v0"],
        ["py:reader:"],
        ["model-free:"],
    )
    assert header == ["Policy", "Success %", "Steps", "Success %", "Steps"]
    assert (notes[0], notes[1][:7], notes[2:]) == ("notes", "* 100.0", ["1.00", "–", "–"])
    assert (full[:3], full[4]) == (["full", "–", "–"], "3.00")
    assert "JointCore-OR-v0, model-free: Model-free" in text


def test_text_stays_text_in_a_spreadsheet_and_in_latex(runs, tmp_path):
    tabulate_runs(runs / "odd", out=tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["policy"] for row in csv.DictReader(file)] == ["'" + ODD]
    assert (
        r"=1+1 \textbar{} \textless{}b\textgreater{}x\textless{}/b\textgreater{} \& 50\% "
        r"\$y\_1\$ \#\{z\} \textbackslash{} \textasciitilde{}\textasciicircum{} *기억* & "
    ) in tabulate_runs(runs / "odd", format="latex")


@pytest.fixture(scope="module")
def odd(runs):
    return merged(runs / "odd")


@settings(max_examples=200)
@given(st.text("a1기_*`|\\<>&;#[]()!~$:/.+-=", min_size=1, max_size=12))
def test_markdown_shows_any_label_as_it_is(odd, label):
    summary = odd.summary.model_copy(update={"policies": {label: odd.summary.policies[ODD]}})
    text = FORMATS["markdown"](Overview([replace(odd, summary=summary)], ["success"], [label]))
    parsed = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    cells = [token.children for token in parsed if token.type == "inline"]
    assert {part.type for parts in cells for part in parts} == {"text"}
    assert [parts[0].content for parts in (cells[2], cells[5])] == [label, label]


def test_the_command_passes_over_strays_and_writes_missing_and_stale_reports(runs, tmp_path, cli):
    shutil.copytree(runs / "array", tmp_path / "runs/deep/array")
    (tmp_path / "runs/empty").mkdir()
    (tmp_path / "runs/slurm-1.out").write_text("log")
    missing, stale, fresh = sorted(tmp_path.rglob("report.html"))
    missing.unlink()
    stale.write_text("old")
    os.utime(stale, (0, 0))
    fresh.write_text("new")
    done = cli("report", *sorted((tmp_path / "runs").iterdir()), "--format", "markdown")
    assert done.stdout == tabulate_runs(runs / "whole", format="markdown")
    assert done.stderr.count("Wrote") == 2
    assert ["Results" in page.read_text() for page in (missing, stale, fresh)] == [1, 1, 0]


def test_a_folder_that_cannot_be_written_still_gives_its_table(runs, tmp_path, monkeypatch, caplog):
    def refuse(*arguments, **options):
        raise PermissionError(13, "Permission denied")

    shutil.copy(runs / "whole/run.sqlite", tmp_path)
    monkeypatch.setattr("pathlib.Path.write_text", refuse)  # Root can write to any folder.
    assert table(tmp_path) == table(runs / "whole")
    assert "report.html: Permission denied" in caplog.text


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        ("typo", {}, "does not exist"),
        ("whole/summary.json", {}, "no run.sqlite"),
        ("whole", {"format": "makrdown"}, "Did you mean 'markdown'"),
        ("whole", {"metrics": "sucess"}, "Did you mean 'success'"),
        ("whole", {"out": "table.xlsx"}, "names no format"),
        ("whole", {"out": "whole/episodes.csv"}, "belongs to a run"),
        ("whole", {"out": "whole", "format": "csv"}, "is a folder"),
    ],
)
def test_bad_input_names_its_cause(runs, monkeypatch, run, options, message):
    monkeypatch.chdir(runs)
    with pytest.raises(UsageError, match=message):
        tabulate_runs(run, **options)
