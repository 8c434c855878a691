"""`jc-envs train keeper`."""

import json


def test_a_flat_env_stands_for_its_questions(cli):
    small = ("--env-arg", "length=20", "--method", "rl", "--steps", 100)
    said = " ".join(cli("train", "keeper", "JointCore-Keep-v0", *small).stdout.split())
    assert "jc-envs compare JointCore-Stream-v0 --capacity 0.15 --env-arg length=20" in said


def test_an_env_without_questions_is_named(cli):
    refusal = cli("train", "keeper", "HiddenRule-v0", code=1).stderr
    assert "Error: HiddenRule-v0 has no questions over records" in refusal


def test_a_store_too_small_for_any_gold_is_pointed_out(cli, tmp_path):
    documents = ["Hello.", "The code of the box is seven."]
    entry = {"answer": "seven", "documents": documents, "evidence": [1]}
    lines = [json.dumps({"question": f"Code of box {n}?", **entry}) for n in range(30)]
    (tmp_path / "q.jsonl").write_text("\n".join(lines))
    command = ("train", "keeper", "q.jsonl", "--method", "rl", "--steps", 10, "--capacity")
    assert "Give a larger --capacity" in cli(*command, 4, "--out", "small.zip").stdout
    assert "Give a larger --capacity" not in cli(*command, 8, "--out", "large.zip").stdout
