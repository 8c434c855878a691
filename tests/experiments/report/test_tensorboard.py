import os
from pathlib import Path

import lab
import pytest
from report_runs import stored
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

pytestmark = pytest.mark.slow


def test_a_run_writes_its_curves_and_a_resume_repeats_no_point(cli, tmp_path):
    env = {**os.environ, "PYTHONPATH": str(Path(lab.__file__).parent), "LAB_FAULTS": str(tmp_path)}
    command = "compare lab:Doors-v0 -p a/b=py:lab.Notes --actor py:lab.reader --demos 0 --seeds 1"
    command += " --rounds 3 --train-tasks 4 --eval-every 1 --out run --tensorboard curves"

    def curve(name):
        [folder] = (tmp_path / "curves").iterdir()
        return [(at.step, at.value) for at in EventAccumulator(str(folder)).Reload().Scalars(name)]

    for number in range(6):
        (tmp_path / f"test-{number:02}").touch()
    cli(*command.split(), env=env, code=1)
    assert len(curve("train/success")) == 3
    for fault in tmp_path.glob("test-*"):
        fault.unlink()
    cli(*command.split(), "--resume", env=env)
    [row] = stored(tmp_path / "run")["policies"].values()
    for found, points in (
        (curve("train/success"), row["rounds"]),
        (curve("curve/success") + curve("test/success"), row["curve"]),
    ):
        assert found == [(4 * at["round"], pytest.approx(at["success"])) for at in points]
