"""Reading the files, and building and sharing the index."""

import json
import multiprocessing
import os
import shutil
import signal

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from webshop_catalog import product_record, write_catalog, write_files

from jc_envs import UsageError
from jc_envs.webshop import WebShopEnv, index, nouns, search, sources

PRODUCTS = "items_shuffle_1000.json"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JC_ENVS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def data(tmp_path):
    return write_catalog(tmp_path / "data")


def play(data_dir):
    env = WebShopEnv(data_dir=data_dir)
    env.reset(seed=0)
    return [env.step(action) for action in env.demonstrate(env.task_id)]


def indexes(cache):
    return sorted(cache.glob("webshop/index-*/"))


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def in_forks(work, count):
    children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(count)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    return [child.exitcode for child in children]


def test_one_index_serves_equal_files_anywhere_and_data_dir_is_only_read(data, cache):
    untouched = contents(data)
    WebShopEnv(data_dir=data)
    assert not cache.exists()
    expected = play(data)
    [folder] = indexes(cache)
    built = contents(folder)
    default = shutil.copytree(data, cache / "data" / "webshop")
    assert play(None) == expected
    assert WebShopEnv(data_dir=default).data_identity() == WebShopEnv(data_dir=data).data_identity()
    assert (indexes(cache), contents(folder), contents(data)) == ([folder], built, untouched)


@pytest.mark.parametrize(
    "name", [PRODUCTS, "items_ins_v2_1000.json", "items_human_ins.json", "title_nouns.json"]
)
def test_a_changed_file_gets_a_new_identity_and_index(data, cache, name):
    play(data)
    before = WebShopEnv(data_dir=data).data_identity()
    (data / name).write_bytes((data / name).read_bytes().replace(b"brush", b"broom"))
    play(data)
    assert WebShopEnv(data_dir=data).data_identity() != before
    assert len(indexes(cache)) == 2


def test_processes_that_start_together_build_once(data, tmp_path, monkeypatch):
    def build(*arguments):
        (tmp_path / f"builder-{os.getpid()}").touch()
        real(*arguments)

    real = index.write_catalog
    monkeypatch.setattr(index, "write_catalog", build)
    assert in_forks(lambda: play(data), 3) == [0, 0, 0]
    assert len(list(tmp_path.glob("builder-*"))) == 1


def test_a_killed_build_is_done_again(data, cache, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(index, "write_product_splits", lambda _: signal.raise_signal(signal.SIGKILL))
        assert in_forks(lambda: play(data), 1) == [-signal.SIGKILL]
    assert indexes(cache)
    assert play(data)[-1][1] == 1


@pytest.mark.parametrize("name", ["products", "terms", "index.json"])
def test_a_damaged_index_is_built_again(data, cache, name):
    assert in_forks(lambda: play(data), 1) == [0]
    (indexes(cache)[0] / name).write_bytes(b"")
    assert play(data)[-1][1] == 1


def test_a_newer_index_is_refused(data, cache):
    play(data)
    (indexes(cache)[0] / "index.json").write_text('{"format": 2}')
    with pytest.raises(UsageError, match="format 2, from a newer jc-envs"):
        play(data)


def test_a_cache_that_cannot_be_written_is_named(data, cache):
    cache.touch()
    with pytest.raises(UsageError, match="Set JC_ENVS_CACHE"):
        play(data)


def test_the_index_does_not_depend_on_how_often_it_spills(data, cache, monkeypatch):
    def build():
        play(data)
        [folder] = indexes(cache)
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        shutil.rmtree(folder)
        return files

    at_once = build()
    monkeypatch.setattr(search, "POSTINGS_IN_MEMORY", 100)
    assert build() == at_once


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.text(max_size=3), st.lists(st.text('é"]},\\\ud83d', max_size=4), max_size=2)
    ),
    st.sampled_from([None, 1]),
    st.booleans(),
)
def test_streaming_equals_loading(tmp_path_factory, content, indent, keyed):
    path = tmp_path_factory.getbasetemp() / "streamed.json"
    path.write_text(json.dumps(content if keyed else [*content.values()], indent=indent))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "LONGEST_ENTRY", 130)
        entries = list(sources.read_entries(path, "", keyed=keyed))
    assert (dict(entries) if keyed else [v for _, v in entries]) == json.loads(path.read_text())


def test_files_saved_again_on_windows_give_the_same_shop(data):
    expected = play(data)
    for path in data.iterdir():
        content = json.loads(path.read_bytes())
        if path.name == PRODUCTS:
            content[0]["average_rating"] = float("nan")
        text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert play(data) == expected


def test_missing_data_names_the_mending_commands():
    with pytest.raises(UsageError, match=r"data download webshop.*data import webshop PATH"):
        WebShopEnv()


@pytest.mark.parametrize("content", [b"", b'[{"asin": "B0', b"<html>Quota exceeded</html>"])
def test_a_failed_download_is_refused_by_the_constructor(data, content):
    (data / PRODUCTS).write_bytes(content)
    with pytest.raises(UsageError, match=rf"{PRODUCTS} is broken.*data download webshop"):
        WebShopEnv(data_dir=data)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (PRODUCTS, b'}, {"asin": "B0TEST0200', b'} {"asin": "B0TEST0200', "after 2 entries"),
        (PRODUCTS, b'[""]}]', b'[""]}][]', "extra data"),
        (PRODUCTS, b"Alder", b"Ald\xe9r", "not UTF-8"),
        (PRODUCTS, b'"asin"', b'"id"', "entry 1 is no product"),
        (PRODUCTS, b'"query"', b'"q"', "B0TEST0000.*lacks 'query'"),
        (PRODUCTS, b"$7.50", b"7.50", "'7.50' has no"),
        ("title_nouns.json", b"B0TEST0100", b"X", "nouns for the product B0TEST0100. Delete it"),
    ],
)
def test_a_broken_file_is_named_and_leaves_no_index(data, cache, name, old, new, message):
    (data / name).write_bytes((data / name).read_bytes().replace(old, new))
    with pytest.raises(UsageError, match=f"{name} is broken.*{message}"):
        play(data)
    assert indexes(cache) == []


def test_a_catalogue_without_products_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no products"):
        play(write_files(tmp_path / "empty", [], {}))


def test_missing_nouns_are_tagged_once(tmp_path, cache, monkeypatch):
    data = write_files(tmp_path / "data", [product_record("A", "Acme Tall Lamp")], {})
    (data / "title_nouns.json").unlink()
    monkeypatch.setattr(nouns, "MODEL", str(tmp_path / "tagger"))
    with pytest.raises(UsageError, match="python -m spacy download"):
        WebShopEnv(data_dir=data).reset()

    tagger = spacy.blank("en")
    ruler = tagger.add_pipe("attribute_ruler")
    for word, part in (("Acme", "PROPN"), ("Tall", "ADJ"), ("Lamp", "NOUN")):
        ruler.add([[{"ORTH": word}]], {"POS": part})
    tagger.to_disk(tmp_path / "tagger")
    identity = WebShopEnv(data_dir=data).data_identity()
    [made] = cache.glob("webshop/title_nouns-*.json")
    assert json.loads(made.read_bytes()) == {"A": ["acme", "lamp"]}
    shutil.rmtree(tmp_path / "tagger")
    assert WebShopEnv(data_dir=data).data_identity() == identity
