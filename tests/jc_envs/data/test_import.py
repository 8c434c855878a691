import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
from alfworld_games import write_games
from filelock import FileLock
from webshop_catalog import write_catalog

from jc_envs import UsageError, data
from jc_envs.alfworld import ALFWorldEnv


@pytest.fixture
def games(tmp_path):
    return write_games(tmp_path / "mine" / "alf wörld")


def pack(folder, kind):
    return Path(shutil.make_archive(str(folder.parent / "packed"), kind, folder))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_gives_the_env_its_games(games, kind, contents):
    assert contents(data.import_from("alfworld", pack(games, kind))) == contents(games)
    assert len(ALFWorldEnv("all").task_ids) == 42


@pytest.mark.parametrize("given", [".", "..", "json_2.1.1", "json_2.1.1/train/.."])
def test_a_folder_is_taken_at_any_depth_and_left_as_it_was(games, given, contents):
    before = contents(games)
    assert contents(data.import_from("ALFWorld-v0", games / given)) == before == contents(games)


def test_linked_folders_are_followed_once(games, tmp_path, contents):
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "shared").symlink_to(games)
    (tmp_path / "links" / "loop").symlink_to(tmp_path / "links")
    assert contents(data.import_from("alfworld", tmp_path / "links")) == contents(games)


def test_a_zip_from_windows_or_a_mac_gives_the_same(games, tmp_path, contents):
    with zipfile.ZipFile(tmp_path / "games.ZIP", "w") as archive:
        for path, content in contents(games).items():
            archive.writestr("my games\\" + str(path).replace("/", "\\"), content)
            archive.writestr(f"__MACOSX/{path.parent}/._{path.name}", b"\0\5")
    assert contents(data.import_from("alfworld", tmp_path / "games.ZIP")) == contents(games)


def test_names_and_links_in_an_archive_lead_nowhere_outside(games, tmp_path, store, contents):
    with tarfile.open(tmp_path / "odd.tar", "w") as archive:
        archive.add(games, ".")
        for name in ("train/../../game.tw-pddl", "../../../escaped", f"{tmp_path}/escaped"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
        link = tarfile.TarInfo("train/task/trial/game.tw-pddl")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "odd.tar")
        archive.addfile(link)
    before = set(tmp_path.rglob("*"))
    assert contents(data.import_from("alfworld", tmp_path / "odd.tar")) == contents(games)
    assert {p for p in set(tmp_path.rglob("*")) - before if p.is_file()} <= {
        store / ".alfworld.lock",
        *(store / "alfworld").rglob("*"),
    }


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])
    return path


def cut_between_files(games):
    with tarfile.open(path := pack(games, "tar")) as archive:
        return cut(path, archive.getmembers()[40].offset)


def with_a_broken_game(games):
    cut(max(games.rglob("*.tw-pddl")), 900)
    return games


def with_both_grammars(games):
    write_games(games / "old", "put")
    return games


def without_games(games):
    shutil.rmtree(games / "json_2.1.1")
    return games


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda games: cut(pack(games, "zip"), 9000), "not a whole zip or tar"),
        (lambda games: cut(pack(games, "gztar"), 5000), "packed.tar.gz"),
        (lambda games: cut(pack(games, "xztar"), -9), "packed.tar.xz"),
        (cut_between_files, "no end mark"),
        (with_a_broken_game, "valid_unseen/pick_two.*game.tw-pddl"),
        (with_both_grammars, "two different copies"),
        (without_games, "Found no alfworld data"),
        (lambda games: games / "typo", "no file or folder"),
    ],
)
def test_a_bad_source_is_named_and_changes_nothing(games, tmp_path, store, contents, spoil, cause):
    data.import_from("alfworld", write_games(tmp_path / "earlier", "put"))
    before = contents(store)
    with pytest.raises(UsageError, match=cause):
        data.import_from("alfworld", spoil(games))
    assert contents(store) == before


def test_a_split_is_replaced_whole_and_everything_else_stays(games, store):
    data.import_from("alfworld", games)
    (store / "alfworld" / "notes.txt").write_text("mine")
    test_split = games / "json_2.1.1" / "valid_unseen"
    shutil.rmtree(min(test_split.iterdir()))
    data.import_from("alfworld", test_split)
    assert ALFWorldEnv().data_identity()["games"] == "24 train, 6 dev, 11 test"
    assert (store / "alfworld" / "notes.txt").read_text() == "mine"


def test_splits_of_two_grammars_are_never_put_side_by_side(games, tmp_path):
    data.import_from("alfworld", games)
    old = write_games(tmp_path / "old", "put")
    with pytest.raises(UsageError, match=r"'put' grammar.*'move' grammar"):
        data.import_from("alfworld", old / "json_2.1.1" / "valid_seen")
    data.import_from("alfworld", old)
    assert ALFWorldEnv().data_identity()["grammar"] == "put"


def test_a_second_writer_is_refused(games, store):
    store.mkdir(parents=True)
    with FileLock(store / ".alfworld.lock"), pytest.raises(UsageError, match="Another process"):
        data.import_from("alfworld", games)


def test_data_survives_a_kill_between_the_two_renames(games, store):
    data.import_from("alfworld", games)
    (store / ".alfworld.partial").mkdir()
    (store / "alfworld").rename(store / ".alfworld.partial" / "old")
    data.import_from("alfworld", games / "json_2.1.1" / "valid_seen")
    assert len(ALFWorldEnv("all").task_ids) == 42
    assert not (store / ".alfworld.partial").exists()


def test_webshop_files_come_with_their_title_nouns(tmp_path, contents):
    catalog = write_catalog(tmp_path / "WebShop" / "data")
    expected = contents(catalog)
    (catalog / "other.json").write_text("{}")
    assert contents(data.import_from("webshop", pack(catalog, "gztar"))) == expected
    assert Path("title_nouns.json") in expected


def test_webshop_files_can_come_one_by_one(tmp_path):
    catalog = write_catalog(tmp_path / "shop")
    for path in sorted(catalog.glob("items_*")):
        (state,) = data.status("webshop")
        assert not state.ready and path.name in state.detail
        data.import_from("webshop", path)
    (state,) = data.status("webshop")
    assert state.ready and "no title_nouns.json" in state.detail
    assert "items_shuffle_1000.json differs from the official file" in state.detail


@pytest.mark.parametrize("content", [b"", b"<html>Quota exceeded</html>", b'{"B01": {"a": []}'])
def test_a_broken_webshop_file_replaces_nothing(tmp_path, store, contents, content):
    catalog = write_catalog(tmp_path / "shop")
    before = contents(data.import_from("webshop", catalog))
    (catalog / "items_ins_v2_1000.json").write_bytes(content)
    with pytest.raises(UsageError, match=r"items_ins_v2_1000\.json is cut short, or is a web page"):
        data.import_from("webshop", catalog)
    assert contents(store / "webshop") == before
