"""The Gymnasium face of the shop."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from ..errors import UsageError, require, unknown
from ..task_env import Scene, TaskEnv
from .goals import GOAL_KINDS, Goals, open_goals
from .index import identity, open_index
from .pages import OBSERVATION_MODES
from .solver import search_action, solve
from .sources import find_sources
from .splits import official_split, product_split
from .visit import Visit


class WebShopEnv(TaskEnv):
    """Find and buy the product that an instruction asks for (Yao et al., 2022).

    Goals, search results, pages and the reward are those of the original's text environment.
    The first use builds an index in the user's cache, which all envs on the machine share.

    Observation: ``task`` is the instruction and ``observation`` the page. ``actions`` lists the
    page's clicks. Searches cannot be listed, so it is empty on the search page.

    Action: ``search[words]``, on any page, or ``click[name]``. Anything else changes nothing.

    Reward: 0 until ``click[buy now]``, which pays the share of the goal's attributes, options and
    price that the purchase meets, less if it is the wrong type of product. Success is a score of 1.

    End: the purchase. ``WebShop-v0`` truncates after 15 steps.

    Tasks: an id is the original's goal index, as a string, and its type is the product's category.
    The full catalogue has the official splits: test 0–499, dev 500–1499 and train from 1500. The
    small one is split by product, and its goals that cannot be won are only in ``"all"``.

    Args:
        split: ``"train"``, ``"dev"``, ``"test"`` or ``"all"``.
        render_mode: ``"ansi"`` or ``"human"``.
        data_dir: The folder of the official JSON files, which is only read. Defaults to where
            ``jc-envs data download webshop`` puts them.
        catalog: ``"small"`` (1,000 products) or ``"full"`` (1.18 million). Defaults to the full
            one if `data_dir` has it.
        goals: ``"synthetic"``, the original's default, or ``"human"``, which with the full
            catalogue is the paper's benchmark.
        observation_mode: ``"text"``, or ``"text_rich"``, which marks buttons and chosen options.
        price_seed: Fixes the price caps, and the prices of products that show a range.
    """

    action_syntax = (
        "Reply with one action. search[words] looks for products, and works on every page. "
        "click[name] presses a button, opens a product by its code, or chooses one of its options. "
        "Choose the options that the task asks for, and then finish with click[buy now]."
    )

    def __init__(
        self,
        split: str = "train",
        render_mode: str | None = None,
        *,
        data_dir: str | os.PathLike[str] | None = None,
        catalog: str | None = None,
        goals: str = "synthetic",
        observation_mode: str = "text",
        price_seed: int = 0,
    ) -> None:
        super().__init__(split, render_mode)
        if goals not in GOAL_KINDS:
            raise unknown("kind of goals", goals, GOAL_KINDS)
        if observation_mode not in OBSERVATION_MODES:
            raise unknown("observation_mode", observation_mode, OBSERVATION_MODES)
        if not hasattr(price_seed, "__index__"):
            raise UsageError(f"price_seed is {price_seed!r}. Give a whole number, such as 0.")
        require("regex", "webshop")
        self._sources = find_sources(data_dir, catalog)
        self._kind = goals
        self._price_seed = operator.index(price_seed)
        self._write_page = OBSERVATION_MODES[observation_mode]

    @cached_property
    def _goals(self) -> Goals:
        return open_goals(open_index(self._sources), self._kind, self._price_seed)

    def list_tasks(self, split: str) -> Iterable[str]:
        members = product_split if self._sources.catalog == "small" else official_split
        return map(str, members(self._goals, split))

    def list_all_tasks(self) -> Iterable[str]:
        return map(str, range(len(self._goals)))

    def task_type(self, task_id: str) -> str:
        return self._goals.category(self._goal_index(task_id))

    def start(self, task_id: str) -> tuple[str, Scene]:
        self._visit = Visit(self._goals, self._goals[self._goal_index(task_id)])
        return self._visit.goal.text, self._scene(valid=True)

    def act(self, action: str) -> Scene:
        return self._scene(valid=self._visit.act(action))

    def demonstrate(self, task_id: str) -> Sequence[str] | None:
        """Search, open the target, choose its options and buy. None if that cannot score 1."""
        return solve(self._goals, self._goals[self._goal_index(task_id)])

    def sample_actions(self) -> Sequence[str]:
        if self.scene is None or self.scene.done:
            return ()
        return self.scene.actions or [search_action(self._visit.goal.request)]

    def data_identity(self) -> Mapping[str, str]:
        return identity(self._sources)

    def _goal_index(self, task_id: str) -> int:
        if isinstance(task_id, str) and task_id.isdecimal() and int(task_id) < len(self._goals):
            return int(task_id)
        raise UsageError(
            f"WebShop has no task {task_id!r}. Its ids are the strings '0' to "
            f"'{len(self._goals) - 1}'."
        )

    def _scene(self, *, valid: bool) -> Scene:
        visit = self._visit
        return Scene(
            self._write_page(visit.pieces),
            tuple(visit.clicks.values()),
            success=visit.score == 1,
            done=visit.score is not None,
            score=visit.score,
            valid=valid,
        )
