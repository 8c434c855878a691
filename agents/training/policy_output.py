"""The file that a training writes, and the journal of its unfinished work."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs._util.resuming import refuse_changes
from jc_envs.journal import Journal, needs_resume, open_journal
from jc_envs.migrate import trainings
from jc_envs.pruning.policy_file import Policy, load_policy
from jc_envs.usage import metered


@dataclass(frozen=True)
class PolicyOutput:
    """Where a training goes, and what earlier work at that place must match to be reused.

    Attributes:
        path: The policy file. Unfinished work is kept in the folder ``PATH.training``.
        kind: The kind of policy, such as ``"selector"``.
        settings: All that decides the result, as JSON values.
        doubt: What the result depends on that could change unseen, such as the user's own code.
        resume: Whether the user vouches that it has not changed.
        named: The settings that the user gave. Any other that earlier work predates may differ.
    """

    path: Path
    kind: str
    settings: Mapping[str, Any]
    doubt: str | None = None
    resume: bool = False
    named: Collection[str] | None = None

    def check_reuse(self, stored_settings: Mapping[str, Any]) -> None:
        """Refuse to pass off the file at the path as the result of this training, unless it is."""
        earlier = trainings.current_settings(stored_settings)
        refuse_changes(earlier, self.settings, self.path, "a policy", self.named)
        if self.doubt and not self.resume:
            raise needs_resume(self.path, self.doubt)

    def finished_policy(self) -> Policy:
        """The policy at the path, if it is the result of this training."""
        policy = read_finished(self.path, self.kind)
        self.check_reuse(policy.training)
        return policy

    @contextmanager
    def journal(self) -> Iterator[Journal]:
        """Open the unfinished work, and delete it once the block has ended well."""
        folder = self.path.with_name(f"{self.path.name}.training")
        with open_journal(folder / "training.sqlite") as journal:
            if not journal and (earlier := trainings.read_unfinished(folder)):
                settings, entries = earlier
                with journal.transaction():
                    journal.check_settings(settings, "a training")
                    journal.update(entries)
            journal.check_settings(self.settings, "a training", self.named)
            journal.check_resume(self.resume, self.doubt)
            with metered("acting", run=journal.job_id(self.resume)):
                yield journal
        shutil.rmtree(folder)


def read_finished(path: Path, kind: str) -> Policy:
    """The policy that is already where a training was to write."""
    try:
        return load_policy(path, kind)
    except UsageError as error:
        raise UsageError(
            f"{path} exists, and is no {kind} policy that can be read. Choose another --out."
        ) from error
