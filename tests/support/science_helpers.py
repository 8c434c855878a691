"""What the ScienceWorld tests share."""

import os

import psutil

# The long forms of the tests: every recording twice, and 1,000 resets.
FULL = bool(os.environ.get("JC_ENVS_FULL"))


def jvms():
    return {child for child in psutil.Process().children(recursive=True) if child.name() == "java"}


def start_jvm(env, task_id="boil/0"):
    """Reset an env that has no JVM, and return the one that it starts."""
    before = jvms()
    env.reset(options={"task_id": task_id})
    (jvm,) = jvms() - before
    return jvm


def transcript(env, task_id, actions, between=lambda: None):
    results = [env.reset(options={"task_id": task_id})]
    for action in actions:
        between()
        results.append(env.step(action))
    return results
