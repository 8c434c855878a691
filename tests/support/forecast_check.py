"""A forecast beside what a run with a scripted player then takes."""

from unittest import mock

from alfworld_games import unpack_reference as unpack_games
from evidence_files import unpacked
from scripted_player import Player, playing
from webshop_catalog import unpack_reference as unpack_shop

from jc_envs.experiments import compare
from jc_envs.experiments.forecasting import forecast
from jc_envs.experiments.planning.plan import make_plan
from jc_envs.experiments.planning.spec import load_spec

_DATA = {
    "ALFWorld-v0": unpack_games,
    "WebShop-v0": unpack_shop,
    "HotpotQA-v0": lambda reference, folder: unpacked(reference),
    "LoCoMo-v0": lambda reference, folder: unpacked(reference),
}


def _serve_from_evidence(player, body, serve=Player.serve):
    """Where the env knows which records are needed, the answer is right only with all of them."""
    needed = player._env.oracle_records() if player._env.scene else None
    if needed is None:
        return serve(player, body)
    prompt = " ".join(message["content"] for message in body["messages"])
    right = player._action()
    if all(record.text in prompt for record in needed):
        return right
    return next((action for action in player._env.scene.actions if action != right), "unknown")


def forecast_and_run(env_id, policies, reference, folder, wanders=False, **sizes):
    """For each policy: its row of the forecast, and the calls and tokens of one seed's run."""
    data = {"data_dir": str(_DATA[env_id](reference, folder))} if env_id in _DATA else {}
    with mock.patch.object(Player, "serve", _serve_from_evidence), playing() as (player, model):
        player.wanders = wanders
        spec = load_spec(None, env_id=env_id, policy=policies, env=data, model_spec=model, **sizes)
        items = forecast(make_plan(spec)).items
        assert not player.asked, "a forecast asks no model"
        rows = compare(env_id, policies, env_args=data, model=model, progress=False, **sizes)
    for item, row in zip(items, rows, strict=False):
        calls = row["model_calls"] * row["episodes"] + row["training_calls_per_seed"]
        tokens = (row["prompt_tokens"] + row["reply_tokens"]) * row["episodes"]
        yield item, calls, tokens + row["training_tokens_per_seed"]
