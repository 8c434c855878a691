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
    The engine runs in your process, with neither Java nor a server. It needs the ``webshop``
    extra, ``python -m spacy download en_core_web_sm`` and ``jc-envs data download webshop``.

    That is the small catalogue. The paper's scores are for the full one (``download --full``) with
    ``goals="human"``, and do not compare with scores on the small one.

    Observation: ``task`` is the instruction and ``observation`` the page. ``actions`` lists the
    page's clicks. Searches cannot be listed, so it is empty on the search page, where
    ``action_space.sample()`` searches for the instruction.

    Action: ``search[words]``, on any page, or ``click[name]``. Anything else changes nothing.

    | action | effect |
    |---|---|
    | `search[words]` | at most 50 results, ten to a page |
    | `click[b07s7hdc88]` | opens a listed product |
    | `click[black]` | chooses an option, in place of the earlier one of its group |
    | `click[description]`, `click[features]`, `click[reviews]` | opens a page about the product |
    | `click[next >]`, `click[< prev]`, `click[back to search]` | moves on, and clears options |
    | `click[buy now]` | ends the episode |

    Reward: 0 until the purchase, which pays (attributes met + options met + 1 if within the price
    cap) / (attributes + options + 1) × type. Type is 1, 0.5, 0.1 or 0, by how like the goal's
    product the bought one is. Any product can score 1, which is a success.

    End: the purchase. ``WebShop-v0`` truncates after 15 steps.

    ## Tasks and splits

    An id is the original's goal index, as a string. Its type is the product's category: beauty,
    electronics, fashion, garden or grocery.

    | catalogue | goals | train | dev | test | in ``"all"`` |
    |---|---|---|---|---|---|
    | small | synthetic | 3,817 | 1,524 | 1,111 | 6,910 |
    | small | human | 8 | 2 | 3 | 13 |
    | full | either | from 1500 | 500–1499 | 0–499 | every goal |

    The full catalogue has the official splits. On the small one those would leak, since 479 of the
    first 500 synthetic goals share their product with a training goal. So its products are dealt
    3:1:1 within each category. Its 458 synthetic goals on which the goal's own product cannot score
    1 are only in ``"all"``.

    A synthetic instruction gives one goal for each combination of its product's options, so 78% of
    the small catalogue's goals are fashion, and many differ only in size or colour.

    A demonstration searches for the instruction, which an agent can imitate. Only if that does not
    find the product does it search for its title, and then for its whole text.

    ## Compared with the original

    The tests compare with recordings of princeton-nlp/WebShop at 64fa2a5 on the small catalogue.
    All 6,923 goals, 682 searches, and the pages and rewards of 156 episodes in both modes are
    equal. **Nothing was compared on the full catalogue.** The reward keeps the original's faults,
    so that scores compare with published ones:

    - An option that contains a colour word becomes that word: `navy blue` meets `sky blue`, and
      `rectangular` counts as `tan`.
    - In a synthetic goal that happens on one side only, so `black2626` does not meet itself.
    - An option with `[` in it cannot be chosen. It is left out of ``actions``.

    | | original | here |
    |---|---|---|
    | prices and caps | drawn anew at each start | as drawn after `random.seed(price_seed)` |
    | reset without a task id | a weighted draw from all goals | an even draw from the split |
    | page after the purchase | a form with empty fields | the ASIN, the options and the score |
    | searches that start with `<r>`, `<q>`, `<c>` or `<a>` | special; some crash | ordinary |
    | HTML observations, images, the attributes page | optional | absent |

    ## Title nouns

    The type factor compares the nouns of two titles. They come from ``title_nouns.json`` (a list of
    nouns for each ASIN) if `data_dir` has one. Otherwise spaCy finds them once, and they are kept
    in the cache as ``webshop/title_nouns-*.json``.

    The tagger's version matters when another product than the goal's is bought. The original has
    3.3.0, and 3.8.0 finds the same nouns in only 459 of the 1,000 titles. To score exactly like a
    colleague, copy their file into your `data_dir`. A run records its hash.

    ## The index

    The first use builds an index under ``webshop/`` in the cache. On the small catalogue that takes
    seconds. For the full one, plan for minutes and a few GB of disk, after some tens of minutes of
    tagging titles. The product file is streamed, and one entry may have 4 million characters.

    An index belongs to the content of the files. One process builds it while others wait, a damaged
    one is built again, and all processes share its memory. It can be deleted when nothing runs.

    With synthetic goals the full catalogue has millions of tasks, and listing them costs every
    process seconds and about a gigabyte. Human goals do not have that cost.

    Args:
        split: ``"train"``, ``"dev"``, ``"test"`` or ``"all"``.
        render_mode: ``"ansi"`` or ``"human"``.
        data_dir: The folder of the official JSON files, which is only read. Defaults to where
            ``jc-envs data download webshop`` puts them.
        catalog: ``"small"`` (1,000 products) or ``"full"`` (1.18 million). Defaults to the full
            one if `data_dir` has it.
        goals: ``"synthetic"``, the original's default, or ``"human"``, which with the full
            catalogue is the paper's benchmark.
        observation_mode: ``"text"``, or ``"text_rich"``, which marks buttons, visited products and
            chosen options. In ``"text"`` a chosen option does not show.
        price_seed: Fixes the price caps, and the prices of products that show a range.
    """

    summary = "Find and buy the product that an instruction describes."
    model_free_note = "hardly uses its memory"
    model_free_ranks = False
    one_line_actions = True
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
