import pytest
from model_free_play import Forge, actions_of, play, solved

from jc_envs import Task, UsageError
from jc_envs.agents.model_free import ModelFreeSynthesizer, misleading_abstraction
from jc_envs.hidden_rule import HiddenRuleEnv
from jc_envs.usage import metered

MODES = ("imitation", "strategic", "corrective")
COPPER = Task("Bring refined copper to the mason.")
synthesizer = ModelFreeSynthesizer()


@pytest.fixture
def env():
    return Forge()


def test_strategic_guidance_is_a_plan_in_the_tasks_words_and_where_to_look(env):
    text = synthesizer.guide("strategic", COPPER, [solved(env, "copper/smith/dune")], [])
    assert text.splitlines() == [
        'For a task like "Bring refined copper to the mason.":',
        '1. Do "dig copper from dune", after "walk to dune".',
        '2. Do "smelt copper in furnace", after "walk to furnace".',
        '3. Do "sell copper to mason", after "walk to mason".',
        'Look for "copper" at "dune".',
    ]


@pytest.mark.parametrize("mode", MODES)
def test_guidance_is_one_call_and_the_actor_can_follow_it(env, mode):
    failure = play(env, "tin/smith/cave", actions=["walk to ridge"])
    with metered("synthesis") as meter:
        text = synthesizer.guide(mode, COPPER, [solved(env, "tin/smith/cave")], [failure])
    assert meter.counts["synthesis_calls"] == 1
    assert play(env, "copper/mason/creek", [text], limit=14).success


def test_what_only_failures_did_is_avoided(env):
    success = solved(env, "tin/smith/cave")
    failure = play(env, "tin/smith/cave", actions=["walk to ridge", "walk to furnace"])
    text = synthesizer.guide("corrective", COPPER, [success], [failure])
    assert text.splitlines()[0] == 'Avoid "walk to ridge", which led nowhere.'
    for seed in range(8):
        episode = play(env, "copper/mason/marsh", [text], seed=seed)
        assert "walk to ridge" not in actions_of(episode)


def test_tasks_of_one_kind_give_one_abstraction_that_serves_another(env):
    successes = [solved(env, "tin/smith/cave"), solved(env, "copper/jeweller/dune")]
    with metered("synthesis") as meter:
        (text,) = synthesizer.abstract(successes, [])
    assert meter.counts["synthesis_calls"] == 1
    task_id = "copper/mason/dune"
    assert actions_of(play(env, task_id, [text])) == env.demonstrate(task_id)


def test_failures_alone_give_no_plan(env):
    assert synthesizer.abstract([], [play(env, "tin/smith/cave", actions=["walk to dune"])]) == []


def test_an_unknown_mode_is_refused(env):
    with pytest.raises(UsageError, match="imitation"):
        synthesizer.guide("imitate", COPPER, [solved(env, "tin/smith/cave")], [])


def test_a_misleading_abstraction_is_followed_into_failure(env):
    episodes = [solved(env, "tin/smith/cave")]
    planted = {misleading_abstraction(episodes, seed) for seed in range(12)}
    assert len(planted) > 1
    for text in planted:
        assert text.startswith("For a task like")
        assert not play(env, "copper/mason/cave", [text], limit=8).success


def test_nothing_can_be_corrupted_without_a_success(env):
    with pytest.raises(UsageError, match="no plan to corrupt"):
        misleading_abstraction([play(env, "tin/smith/cave", actions=["walk to dune"])])


@pytest.mark.parametrize("family", ["singleton", "or", "and", "xor", "threshold", "multi_min"])
def test_enough_choices_give_the_hidden_rule_even_from_failures_alone(family):
    env = HiddenRuleEnv(family=family, domain="orders")
    tried = [play(env, task_id, actions=["HOLD"]) for task_id in env.task_ids[:80]]
    failures = [e for e in tried if not e.success]
    failures += [play(env, e.task_id, actions=["EXECUTE"]) for e in tried if e.success]
    (text,) = synthesizer.abstract([], failures)
    assert env.judge(text) is True
    assert all(play(env, task_id, [text]).success for task_id in env.task_ids[80:120])
