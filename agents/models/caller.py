"""The one way from a request to its reply: the run's records, the cache, the limits, the counts."""

import hashlib
import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jc_envs import UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import UnpaidCallError
from jc_envs.usage import adopted, count_call, count_event, current_meter

from .backend import Call, Reply, Request, Source
from .call_budget import CallBudget
from .prices import Price, list_price, own_price
from .reply_cache import cached_reply, decode_reply, stored_reply
from .settings import ModelSettings


@dataclass(frozen=True)
class Caller:
    """Asks `source`.

    Attributes:
        cache: None keeps nothing on disk.
        anew: Whether no reply at all is reused.
        before_paying: Runs before each call that reaches the model.
    """

    source: Source
    price: Price
    budget: CallBudget
    cache: Path | None
    anew: bool = False
    before_paying: Callable[[], None] | None = None

    @classmethod
    def of(cls, source: Source, settings: ModelSettings, budget: CallBudget) -> Self:
        spec = source.identity["name"]
        kind, _, name = spec.partition(":")
        if settings.price:
            price = own_price(settings.price)
        else:
            price = list_price(name, settings.url) if kind == "openai" else Price()
        if settings.max_usd is not None and kind == "openai" and price.source == "none":
            raise UsageError(
                f"--max-usd needs a price, and none is listed for {spec}. Give dollars per million "
                "tokens, as in --price 1.25,10, or price = {input = 1.25, output = 10} in that "
                "model's settings."
            )
        return cls(source, price, budget, settings.cache_folder if settings.cache else None)

    @property
    def weights(self) -> str:
        """What a server says that it has loaded."""
        served = getattr(self.source, "served", None)
        return served.weights if served else ""

    def ask(self, request: Request, prompt_tokens: int = 0) -> Reply:
        """The reply, counted. `prompt_tokens` is a guess, for the limit on dollars."""
        with adopted():
            reply, paid = self._reply(request, prompt_tokens)
            count_call(
                reply.prompt_tokens,
                reply.reply_tokens,
                cached_tokens=reply.cached_tokens,
                thinking_tokens=reply.thinking_tokens,
                usd=self._usd(reply),
                paid=paid,
            )
            for event in reply.events:
                count_event(event)
        return reply

    def _reply(self, request: Request, prompt_tokens: int) -> tuple[Reply, bool]:
        call = Call()
        meter = current_meter()
        asked = {name: value for name, value in vars(request).items() if value is not None}
        parts = self.source.identity, self.source.reply_settings, asked, meter.repetition
        key = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
        paid = False

        def pay() -> Reply:
            nonlocal paid
            call.check()
            if meter.offline:
                raise UnpaidCallError("The model was asked something that it was not asked before.")
            if self.before_paying:
                self.before_paying()
            paid = True
            # The same seed twice would make a sampling model look deterministic.
            seed = secrets.randbits(63) if self.anew else stable_seed(key)
            return self._pay(request, prompt_tokens, seed, call)

        if self.anew:
            return pay(), True
        if meter.replies is not None and key in meter.replies:
            return decode_reply(meter.replies[key], "the run's records"), False
        if self.cache is None:
            reply = pay()
        elif weights := self.weights:
            # Other weights under the same name get replies of their own.
            folder = self.cache / "weights" / f"{stable_seed(weights):016x}"
            reply = stored_reply(self.cache, key) or cached_reply(folder, key, pay)
        else:
            reply = cached_reply(self.cache, key, pay)
        if meter.replies is not None:
            meter.replies[key] = reply.stored()
        return reply, paid

    def _pay(self, request: Request, prompt_tokens: int, seed: int, call: Call) -> Reply:
        if not self.budget.limited:
            return self.source.answer(request, seed, call)
        held = self.budget.take_call(self.price.usd(prompt_tokens, request.max_tokens) or 0)
        try:
            reply = self.source.answer(request, seed, call)
            call.billed = call.billed or [reply]
            return reply
        finally:
            self.budget.settle(held, sum(self._usd(each) or 0 for each in call.billed))

    def _usd(self, reply: Reply) -> float | None:
        return self.price.usd(reply.prompt_tokens, reply.reply_tokens, reply.cached_tokens)
