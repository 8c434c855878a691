import pytest
import typer

from jc_envs import UsageError
from jc_envs.agents.models import ModelSettings
from jc_envs.scripts.model_options import FOR_MEMORIES, ModelOptions, with_model_options


def parse(line, *without):
    @with_model_options(*without)
    def command(seeds: int = 1, *, model: ModelOptions):
        return model

    app = typer.Typer()
    app.command()(command)
    return app(line.split(), standalone_mode=False)


def test_options_become_settings_over_those_of_a_file(tmp_path):
    (tmp_path / "a.toml").write_text("[model]\nmax_calls = 5\ntimeout = 9\n")
    model = parse("--model openai:a --max-calls 0 --cache-dir c --price $1.25,10,0.1 --seeds 2")
    settings = ModelSettings.parse(model.settings(tmp_path / "a.toml"))
    assert (model.spec, settings.max_calls, settings.timeout) == ("openai:a", 0, 9)
    assert (settings.cache_dir, settings.price.input, settings.price.cached) == ("c", 1.25, 0.1)


@pytest.mark.parametrize("price", ["3", "a,b", "1,25,10,5"])
def test_a_price_that_cannot_be_read_shows_an_example(price):
    with pytest.raises(UsageError, match=r"--price 1\.25,10"):
        parse(f"--price {price}")


def test_a_command_can_leave_options_out():
    with pytest.raises(Exception, match="No such option"):
        parse("--synthesis-model openai:a", *FOR_MEMORIES)
