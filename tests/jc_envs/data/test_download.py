"""Downloads from a loopback mirror, in Python and through the command."""

import hashlib
import shutil
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import gymnasium as gym
import pytest
from alfworld_games import write_games
from evidence_files import unpacked
from webshop_catalog import write_catalog, write_files

from jc_envs import UsageError, data
from jc_envs.data import datasets


class Files(SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        target.write(source.read(self.server.bytes_sent))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def evidence(reference):
    return unpacked(reference)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server with small games under the official archive's name."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    games = write_games(tmp_path / "games")
    shutil.make_archive(str(folder / "json_2.1.3_tw-pddl"), "zip", games)
    with HTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        server.url, server.folder = f"http://127.0.0.1:{server.server_port}/", folder
        server.bytes_sent = -1
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_the_command_mends_what_status_reports(cli, mirror, store):
    assert "jc-envs data download alfworld" in cli("data", "status", "alfworld", code=1).stdout
    done = cli("data", "download", "alfworld", "--mirror", mirror.url)
    assert "24 train, 6 dev, 12 test games" in done.stdout and not done.stderr
    report = cli("data", "status").stdout
    assert f"alfworld: ready, in {store / 'alfworld'}" in report
    assert "webshop: not ready" in report


@pytest.mark.slow
def test_the_command_says_when_the_variable_hides_an_import(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(write_games(tmp_path / "theirs", "put")))
    assert "until you unset ALFWORLD_DATA" in cli("data", "import", "alfworld", "theirs").stdout
    assert "Did you mean 'webshop'" in cli("data", "import", "webshp", "theirs", code=1).stderr


def test_a_failed_download_leaves_what_was_there(mirror, store, contents):
    data.download("alfworld", mirror=mirror.url)
    before = contents(store)
    with pytest.raises(UsageError, match=r"404.*jc-envs data import alfworld PATH"):
        data.download("alfworld", mirror=mirror.url + "elsewhere")
    mirror.bytes_sent = 5000
    with pytest.raises(UsageError, match="Cannot download"):
        data.download("alfworld", mirror=mirror.url)
    mirror.bytes_sent = -1
    (mirror.folder / "json_2.1.3_tw-pddl.zip").write_text("<html>Sign in</html>")
    with pytest.raises(UsageError, match="web page"):
        data.download("alfworld", mirror=mirror.url)
    assert contents(store) == before


def test_files_with_known_checksums_must_have_them(mirror, store):
    write_catalog(mirror.folder)
    with pytest.raises(UsageError, match=r"not the official items_ins_v2_1000\.json"):
        data.download("webshop", mirror=mirror.url)
    assert not (store / "webshop").exists()


def test_the_full_catalogue_joins_what_is_there(mirror, tmp_path, contents, monkeypatch):
    write_files(mirror.folder, [], {}, full=True)
    human, *others = datasets._FULL
    digest = hashlib.sha256((mirror.folder / human.name).read_bytes()).hexdigest()
    monkeypatch.setattr(datasets, "_FULL", (human._replace(sha256=digest), *others))
    data.import_from("webshop", write_catalog(tmp_path / "small"))
    assert len(contents(data.download("webshop", full=True, mirror=mirror.url))) == 6
    assert data.status("webshop")[0].detail == "full catalogue"


def test_bad_arguments_are_refused(mirror):
    with pytest.raises(UsageError, match="--full is for webshop"):
        data.download("alfworld", full=True, mirror=mirror.url)
    with pytest.raises(UsageError, match="not an http or https URL"):
        data.download("alfworld", mirror=str(mirror.folder))


@pytest.mark.slow
def test_each_evidence_set_downloads_in_its_official_shape(evidence, mirror, store):
    shutil.copytree(evidence, mirror.folder, dirs_exist_ok=True)
    (mirror.folder / "locomo_audit.json").rename(mirror.folder / "errors.json")
    with zipfile.ZipFile(mirror.folder / "musique_v1.0.zip", "w") as archive:
        name = "musique_ans_v1.0_dev.jsonl"
        archive.write(evidence / name, f"data/{name}")
        archive.writestr(f"__MACOSX/data/._{name}", "other")
    with zipfile.ZipFile(mirror.folder / "data_ids_april7.zip", "w") as archive:
        archive.write(evidence / "dev.json", "dev.json")
        archive.writestr("id_aliases.json", '{"Q_id": "Q1", "aliases": [], "demonyms": []}')
        archive.writestr("train.json", "[]")
    sizes = {"LoCoMo": 1986, "HotpotQA": 300, "MuSiQue": 200, "TwoWiki": 150}
    for name, size in {**sizes, "FactConsolidation": 800}.items():
        data.download(f"{name}-v0", mirror=mirror.url)
        assert len(gym.make(f"{name}-v0", split="all").unwrapped.task_ids) == size
    assert sorted(path.name for path in (store / "2wiki").iterdir()) == [
        "dev.json",
        "id_aliases.json",
    ]
    assert "99 known to have a wrong answer" in data.status("locomo")[0].detail
    assert "175 test questions (the benchmark has 7,405" in data.status("hotpotqa")[0].detail


def test_the_licence_comes_before_the_download(evidence, mirror, capsys):
    with pytest.raises(UsageError, match="404"):
        data.download("locomo", mirror=mirror.url)
    assert "non-commercial" in capsys.readouterr().out
    shutil.copy(evidence / "locomo10.json", mirror.folder)
    data.download("locomo", mirror=mirror.url)
    assert "without errors.json" in capsys.readouterr().err and data.status("locomo")[0].ready


def test_a_broken_question_file_replaces_nothing(evidence, tmp_path, store, contents):
    with pytest.raises(UsageError, match=r"locomo10\.json is missing"):
        data.import_from("locomo", evidence / "locomo_audit.json")
    for name in ("musique_ans_v1.0_dev.jsonl", "Conflict_Resolution-00000-of-00001.parquet"):
        key = "musique" if "musique" in name else "factconsolidation"
        before = contents(data.import_from(key, evidence / name))
        (tmp_path / name).write_bytes((evidence / name).read_bytes()[:5000])
        with pytest.raises(UsageError, match=r"cut short.*Nothing was changed"):
            data.import_from(key, tmp_path / name)
        assert contents(store / key) == before
