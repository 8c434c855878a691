import re

import lab
from mock_server import MockServer

from jc_envs.experiments import compare


def test_a_log_gets_plain_lines_that_count_every_request(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("jc_envs._util.progress.SECONDS_BETWEEN_LINES", 0)
    with MockServer(lambda prompt: lab.DOORS[len(prompt) % 3]) as server:
        model = {"model": "openai:mock", "base_url": server.url, "cache_dir": tmp_path}
        sizes = {"demos": 3, "rounds": 1, "train_tasks": 10, "eval_tasks": 4, "seeds": 1}
        compare("Doors-v0", ["anti-persistence"], **model, **sizes)
    lines = capsys.readouterr().err.splitlines()
    # Before the run, four decisions and one long prompt check the model.
    paid = len(server.requests) - 5
    assert re.fullmatch(
        rf"Doors-v0: 14/14, 0:00:00 left, \d+ calls \({paid} not cached\), [\d,]+ tokens", lines[-2]
    )
    assert lines[-1] == "0 stored episodes reused."
    # Guidance for a whole batch is made before its first episode, and can take minutes.
    assert any(re.match(r"Doors-v0: 0/14, [1-9]\d* calls", line) for line in lines)
