"""The one way from a request to its reply: the run's records, the cache, the limits, the counts."""

import hashlib
import json
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jc_envs import UsageError
from jc_envs._util.interruption import Interruptible
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import UnpaidCallError
from jc_envs.usage import count_call, count_event, current_meter

from .backend import Reply, Request, Source
from .call_budget import CallBudget
from .prices import Price, list_price, own_price
from .reply_cache import cached_reply, decode_reply
from .settings import ModelSettings


@dataclass(frozen=True)
class Caller:
    """Asks `source`. With no `cache` nothing is kept on disk, and `anew` reuses no reply at all."""

    source: Source
    price: Price
    budget: CallBudget
    cache: Path | None
    anew: bool = False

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

    def ask(self, request: Request) -> Reply:
        call = Interruptible()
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
            self.budget.take_call()
            paid = True
            # The same seed twice would make a sampling model look deterministic.
            seed = secrets.randbits(63) if self.anew else stable_seed(key)
            reply = self.source.answer(request, seed, call)
            self.budget.pay(self._usd(reply))
            return reply

        if self.anew:
            reply = pay()
        elif meter.replies is not None and key in meter.replies:
            reply = decode_reply(meter.replies[key], "the run's records")
        else:
            reply = cached_reply(self.cache, key, pay) if self.cache else pay()
            if meter.replies is not None:
                meter.replies[key] = reply.stored()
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

    def _usd(self, reply: Reply) -> float | None:
        return self.price.usd(reply.prompt_tokens, reply.reply_tokens, reply.cached_tokens)
