import pytest
from memory_samples import ScriptedModel, episode

from jc_envs import Task, UsageError
from jc_envs.agents.language.synthesis import LanguageSynthesizer
from jc_envs.usage import metered


def corrective_prompt(context_size):
    model = ScriptedModel(context_size=context_size)
    successes = [episode("near", steps=30), episode("far", steps=30)]
    with metered("synthesis") as meter:
        LanguageSynthesizer(model, 20).guide(
            "corrective", Task("my {failures}"), successes, [episode("bad", success=False)]
        )
    assert meter.counts["synthesis_calls"] == 1
    assert "my {failures}" in model.prompts[0]
    return model.prompts[0], meter.counts["cut_synthesis_prompts"]


def test_the_least_similar_episode_goes_first_and_then_the_middle():
    prompt, cuts = corrective_prompt(10_000)
    assert "of far" in prompt and cuts == 0
    prompt, cuts = corrective_prompt(450)
    assert "of far" not in prompt and "15 of near" in prompt and "of bad" in prompt and cuts == 1
    prompt, cuts = corrective_prompt(200)
    assert "15 of near" not in prompt and "29 of near" in prompt and cuts == 1


def test_a_context_with_no_room_is_refused():
    with pytest.raises(UsageError, match="Lower synthesis_tokens"):
        corrective_prompt(40)


def test_abstractions_are_the_lines_of_the_reply():
    model = ScriptedModel("Here is my advice:\n\n1. Open it.\n- 2.5 cups do.\n* Open it.\n---\n3.")
    assert LanguageSynthesizer(model).abstract([episode("a")], []) == ["Open it.", "2.5 cups do."]


def test_a_users_prompt_replaces_ours_and_its_placeholders_are_checked(tmp_path):
    model = ScriptedModel()
    synthesizer = LanguageSynthesizer(model, prompts=str(tmp_path))
    (tmp_path / "imitation.txt").write_text('Do {task} as {"json": 1}')
    synthesizer.guide("imitation", Task("this"), [episode("a")], [])
    assert model.prompts == ['Do this as {"json": 1}']
    (tmp_path / "imitation.txt").write_text("Do {tsak}")
    with pytest.raises(UsageError, match=r"has \{tsak\}. It can use: \{task\}"):
        synthesizer.guide("imitation", Task("this"), [episode("a")], [])
