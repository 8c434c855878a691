"""Calls that a plug-in makes from its own threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import Context

import pytest
from mock_server import MockServer

from jc_envs.agents.models import load_model
from jc_envs.usage import metered, take_unassigned


@pytest.fixture
def model():
    take_unassigned()
    with MockServer() as server:
        yield load_model("openai:mock", base_url=server.url, cache=False)


@pytest.fixture
def start_episode():
    """Opens a meter as another worker would: this thread does not carry it."""
    with ExitStack() as stack:

        def start(policy):
            context, meter = Context(), metered("learning", policy=policy)
            stack.callback(context.run, meter.__exit__, None, None, None)
            return context.run(meter.__enter__).counts

        yield start


def from_threads(ask, times=3):
    with ThreadPoolExecutor(times) as pool:
        list(pool.map(ask, "a" * times))


def test_counting_patches_no_library():
    with metered("acting"):
        assert not hasattr(threading.Thread.start, "__wrapped__")
        assert not hasattr(ThreadPoolExecutor.submit, "__wrapped__")


def test_the_one_episode_under_way_gets_the_calls(model, start_episode):
    counts = start_episode("a")
    from_threads(model.generate)
    assert (counts["learning_calls"], counts["calls_of_unknown_episode"]) == (3, 0)


def test_a_meter_that_the_plug_in_opens_in_its_thread_hides_nothing(model, start_episode):
    counts = start_episode("a")

    def ask(prompt):
        with metered("acting") as meter:
            model.generate(prompt)
        assert meter.paid_calls == 1

    from_threads(ask)
    assert counts["learning_calls"] == 3


def test_a_policys_model_counts_for_that_policy_and_says_when_the_episode_is_unknown(
    model, start_episode
):
    first, second, other = map(start_episode, "aab")
    from_threads(model.for_policy("a").generate, 3)
    from_threads(model.for_policy("b").synthesis.generate, 2)
    both = first + second
    assert (both["learning_calls"], both["calls_of_unknown_episode"]) == (3, 3)
    assert (other["learning_calls"], other["calls_of_unknown_episode"]) == (2, 0)
    assert not take_unassigned()


def test_a_call_of_no_known_policy_is_counted_for_the_run(model, start_episode):
    first, second = map(start_episode, "ab")
    from_threads(model.generate)
    assert not first and not second
    assert take_unassigned() == {
        "unassigned_calls": 3,
        "unassigned_prompt_tokens": 3,
        "unassigned_reply_tokens": 3,
    }
    assert not take_unassigned()
