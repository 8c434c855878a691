import csv
import io
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import lab
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report_runs import doors, guests, knowing, obedient, redescribe, stored

from jc_envs import Record, UsageError
from jc_envs.experiments import compare, tabulate_runs
from jc_envs.experiments.report.markup import as_latex, as_markdown
from jc_envs.experiments.results.merging import merge
from jc_envs.experiments.running.store import open_run
from jc_envs.sections import Document, Section, Table

pytestmark = pytest.mark.slow

FORMATS = ("terminal", "csv", "markdown", "latex", "html")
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


def test_a_job_array_merges_into_what_one_run_gives(runs):
    assert merged(*sorted((runs / "array").iterdir())).summary.to_dict() == stored(runs / "whole")
    for format in FORMATS[:-1]:  # A page also says which folder has each episode.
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
    note = summary["notes"][-1]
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
    assert "`notes`: only seed 1." in tabulate_runs([runs / "array/job-2", runs / "array/job-10"])


@pytest.mark.parametrize("format", FORMATS)
def test_other_settings_are_kept_apart_and_every_format_says_why(runs, format):
    text = tabulate_runs([runs / "whole", runs / "odd"], format=format)
    assert "rounds was 2 and is now 1" in text
    for condition in ("played by your own py:reader", "12 of 12 test tasks", "3 demonstrations"):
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
    assert '"policy":"notes [2]"' in tabulate_runs([runs / "whole", tmp_path], format="html")


class Tuned(lab.Notes):
    def __init__(self, door="red"):
        super().__init__()
        self.door = door

    def recall(self, task):
        return [Record("door", self.door)]


def test_a_policy_tuned_for_each_column_has_one_row(tmp_path):
    def tuned(name, first, **options):
        sweep = {"policies.ours.settings.door": [first, "blue"]}
        doors({"ours": Tuned}, sweep=sweep, out=tmp_path / name, rounds=0, seeds=1, **options)

    tuned("a", "red")
    tuned("b", "green", protocol="online")
    rows = table(tmp_path)
    assert [(row["benchmark"], row["policy"]) for row in rows] == [
        ("Doors-v0", "ours"),
        ("Doors-v0, online", "ours"),
    ]
    assert "dev chose policies.ours.settings.door=green" in rows[1]["notes"]
    assert "Success on dev, by policies.ours" in tabulate_runs(tmp_path, format="html")
    tuned("c", "green", first_seed=1)
    assert [row["policy"] for row in table(tmp_path)] == ["ours [1]", "ours [2]", "ours [2]"]


def test_benchmarks_are_columns_and_actors_are_blocks(runs, tmp_path):
    compare("JointCore-OR-v0", ["full"], eval_tasks=4, seeds=1, out=tmp_path, progress=False)
    text = tabulate_runs([runs / "whole", tmp_path], metrics=["success", "steps"])
    first, second, _, table, _ = text.split("\n\n")
    assert first == "Doors-v0, py:reader: " + stored(runs / "whole")["verdict"]["text"]
    assert second.endswith(stored(tmp_path)["verdict"]["text"])
    envs, header, _, own, _, notes, free, full = (
        re.split(" {2,}", t) for t in table.splitlines()[:-1]
    )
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


def as_model(folder, name, **settings):
    """Makes a run look as if that model had played it."""
    changes = {"actor": "language model", "model": {"name": name}, **settings}
    redescribe(folder, lambda run: setattr(run, "about", run.about.model_copy(update=changes)))


def one_cell(text, notes):
    return Document("Title", [Section("", [Table(["A", "B"], [[text, "1"]])])], notes=notes)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """Two models with weights and budgets of their own, on two benchmarks."""
    folder = tmp_path_factory.mktemp("paper")
    policies = {"none": "none", "[κ≤1] a_b & 5% #$^~{\\}é": knowing(11), "*all": knowing(12)}
    for name, budget in (("small", 500), ("large", 4000)):
        doors(policies, out=folder / name / "1", actor=obedient, rounds=0)
        guests(folder / name / "2", {"none": "none"}, rounds=0, seeds=1)
        for run in (folder / name).iterdir():
            as_model(run, name, weights=f"{name}.gguf", memory_budget=budget)
    return folder


def test_a_papers_table_has_blocks_columns_and_marks(paper):
    table, notes = tabulate_runs(paper, format="markdown").split("\n\n")
    header, _, *rows = ([c.strip() for c in line.split("|")[1:-1]] for line in table.splitlines())
    assert header == ["Policy", "Doors-v0: Success %", "Corridor-v0: Success %"]
    assert [row[0] for row in rows[::4]] == ["**large**", "**small**"]
    assert [row[1].partition(" ")[0] for row in rows] == ["", "0.0", "*91.7*", "**100.0**"] * 2
    assert notes.count("the tokens are unknown") == 2
    assert "- Corridor-v0, large; Corridor-v0, small: `none`: the tokens are unknown" in notes


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_compiles_and_loses_nothing(paper, runs, tmp_path, packages):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on the PATH")
    tabulate_runs(paper, out=tmp_path / "wide.tex", metrics=["success", "score", "memory_cost"])
    tabulate_runs(runs / "whole", out=tmp_path / "plain.tex")
    wordy = one_cell("a", [f"Note {number}." for number in range(100)])
    (tmp_path / "wordy.tex").write_text(as_latex(wordy), "utf-8")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}"
        r"\begin{document}\input{wide}\input{plain}\input{wordy}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Float too large" not in done.stdout
    assert ("Overfull" in done.stdout) == ("graphicx" not in packages)
    text = (tmp_path / "wide.tex").read_text("utf-8")
    assert r"\textbf{100.0}" in text and r"\underline{91.7}" in text


@pytest.mark.parametrize("damage", ["header", "cut", "figures", "transcript"])
def test_a_damaged_run_is_left_out_and_named(runs, tmp_path, caplog, damage):
    file = Path(shutil.copy(runs / "odd/run.sqlite", tmp_path))
    if damage in ("header", "cut"):
        file.write_bytes(file.read_bytes()[1:] if damage == "header" else file.read_bytes()[:9000])
    else:
        with closing(sqlite3.connect(file)) as db, db:
            db.execute(f"UPDATE episodes SET {damage} = substr({damage}, 2) WHERE rowid = 3")
    rows = table(tmp_path, runs / "whole")
    assert [row["policy"] for row in rows] == ["none", "notes"]
    assert f"{file} is damaged" in rows[0]["notes"] and f"{file} is damaged" in caplog.text
    with pytest.raises(UsageError, match="is damaged"):
        table(tmp_path)


@settings(max_examples=200)
@given(st.text("a1기_*`|\\<>&;#[]()!~$:/.+-=", min_size=1, max_size=12))
def test_markdown_shows_any_label_as_it_is(label):
    text = as_markdown(one_cell(label, [label]))
    parsed = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    cells = [token.children for token in parsed if token.type == "inline"]
    assert {part.type for parts in cells for part in parts} == {"text"}
    assert [parts[0].content for parts in (cells[2], cells[4])] == [label, label]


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
