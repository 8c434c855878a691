"""The one way from a request to its reply: the run's records, the cache, the limits, the counts."""

import hashlib
import json
import math
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from jc_envs import UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import UnpaidCallError
from jc_envs.usage import Meter, count_call, count_event, current_meter, finding_meters

from .backend import Call, Reply, ReplySource, Request
from .call_budget import CallBudget
from .prices import Price, list_price, own_price
from .reply_cache import ReplyCache, decode_reply
from .server.cut_check import CutCheck
from .settings import ModelSettings


@dataclass(frozen=True)
class Caller:
    """Asks `source`.

    Attributes:
        cache: None keeps nothing on disk.
        anew: Whether no reply at all is reused.
        cut_check: For a server that might cut prompts without saying so.
        policy: The policy that this caller was given to, if any.
    """

    source: ReplySource
    price: Price
    budget: CallBudget
    cache: ReplyCache | None
    anew: bool = False
    cut_check: CutCheck | None = None
    policy: str | None = None

    @classmethod
    def of(cls, source: ReplySource, settings: ModelSettings, budget: CallBudget) -> Self:
        spec = source.identity["name"]
        if settings.price:
            price = own_price(settings.price)
        elif source.remote:
            price = list_price(spec.partition(":")[2], settings.url)
        else:
            price = Price()
        if settings.max_usd is not None and source.remote and price.source == "none":
            raise UsageError(
                f"--max-usd needs a price, and none is listed for {spec}. Give dollars per million "
                "tokens, as in --price 1.25,10, or price = {input = 1.25, output = 10} in that "
                "model's settings."
            )
        return cls(source, price, budget, ReplyCache(source, settings) if settings.cache else None)

    def ask(self, request: Request, prompt_tokens: int = 0) -> Reply:
        """The reply, counted. `prompt_tokens` is the prompt's length as far as we can tell."""
        with finding_meters(self.policy):
            reply, paid = self._reply(request, prompt_tokens, current_meter())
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

    def _reply(self, request: Request, prompt_tokens: int, meter: Meter) -> tuple[Reply, bool]:
        """The reply, and whether it had to be paid for."""
        call = Call()
        key = self._key(request, meter.repetition)
        paid = False

        def pay() -> Reply:
            nonlocal paid
            call.check()
            if meter.offline:
                raise UnpaidCallError("The model was asked something that it was not asked before.")
            paid = True
            # The same seed twice would make a sampling model look deterministic.
            seed = secrets.randbits(63) if self.anew else stable_seed(key)
            if not self.cut_check:
                return self._pay(request, prompt_tokens, seed, call)
            return self.cut_check.reply_if_read_whole(
                request,
                prompt_tokens,
                ask=lambda: self._pay(request, prompt_tokens, seed, call),
                measure=lambda test, tokens: self._measure(test, tokens, meter.run),
            )

        if self.anew:
            return pay(), True
        if meter.replies is not None and key in meter.replies:
            return decode_reply(meter.replies[key], "the run's records"), False
        reply = self.cache.reply(key, meter.run, pay) if self.cache else pay()
        if meter.replies is not None:
            meter.replies[key] = reply.stored()
        return reply, paid

    def _key(self, request: Request, repetition: str) -> str:
        asked = {name: value for name, value in vars(request).items() if value is not None}
        parts = self.source.identity, self.source.reply_settings, asked, repetition
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def _measure(self, test: Request, prompt_tokens: int, run: str | None) -> int:
        """The tokens that the server reads of a test prompt.

        That is a fact about the server and not about its weights, so no other run gets it. It is
        kept only if it shows a whole reading, since the user may mend the server and go on.
        """
        key = self._key(test, "test")
        if self.cache and (known := self.cache.own_reply(key, run)):
            return known.prompt_tokens
        reply = self._pay(test, prompt_tokens, 0, Call())
        if self.cache and 0 < prompt_tokens <= reply.prompt_tokens:
            self.cache.keep_for_run(key, run, reply)
        return reply.prompt_tokens

    def _pay(self, request: Request, prompt_tokens: int, seed: int, call: Call) -> Reply:
        if not self.budget.limited:
            return self.source.answer(request, seed, call)
        now = datetime.now(UTC)
        about = math.ceil(prompt_tokens / 64) * 64  # Like prompts then need one look-up.
        held = self.budget.take_call(self.price.usd(about, request.max_tokens, at=now) or 0)
        try:
            reply = self.source.answer(request, seed, call)
            call.billed = call.billed or [reply]
            return reply
        finally:
            self.budget.settle(held, sum(self._usd(each, now) or 0 for each in call.billed))

    def _usd(self, reply: Reply, at: datetime | None = None) -> float | None:
        return self.price.usd(
            reply.prompt_tokens,
            reply.reply_tokens,
            reply.cached_tokens,
            cache_write_tokens=reply.cache_write_tokens,
            at=at,
        )
