import pytest
import typer

from jc_envs import UsageError
from jc_envs.scripts import flags


def parse(line, group=flags.CONFIG + flags.MODEL + flags.SIZE):
    def command(ctx: typer.Context):
        return flags.read_spec(ctx)

    app = typer.Typer()
    app.command()(command)
    found = typer.main.get_command(app)
    flags.add_flags(found, group)
    return found(line.split(), standalone_mode=False)


def test_flags_become_settings_over_those_of_a_file(tmp_path):
    (tmp_path / "a.toml").write_text("rounds = 4\n[model]\nmax_calls = 5\ntimeout = 9\n")
    spec = parse(
        "--model openai:a --max-calls 0 --cache-dir c --price $1.25,10,0.1 --seeds 2 "
        f"--model-revision r --trust-cache --config {tmp_path / 'a.toml'}"
    )
    model = spec.model
    assert (spec.model_spec, spec.seeds, spec.rounds) == ("openai:a", 2, 4)
    assert (model.max_calls, model.timeout, model.revision, model.trust_cache) == (0, 9, "r", True)
    assert (model.cache_dir, model.price.input, model.price.cached) == ("c", 1.25, 0.1)


def test_a_flag_that_is_not_given_sets_nothing():
    assert parse("").given() == {}


@pytest.mark.parametrize("price", ["3", "a,b", "1,25,10,5"])
def test_a_price_that_cannot_be_read_shows_an_example(price):
    with pytest.raises(UsageError, match=r"--price 1\.25,10"):
        parse(f"--price {price}")


def test_a_file_is_no_cache_folder():
    with pytest.raises(UsageError, match="is a file"):
        parse(f"--cache-dir {__file__}")


def test_a_command_can_leave_flags_out():
    with pytest.raises(Exception, match="No such option"):
        parse("--seeds 2", flags.without(flags.SIZE, "seeds"))
