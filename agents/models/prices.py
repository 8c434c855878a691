"""What tokens cost: the user's own price, or the list price in genai-prices' bundled table."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from .settings import OwnPrice

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice


@dataclass(frozen=True, eq=False)
class Price:
    """A model's price.

    Attributes:
        source: Whose it is.
        text: Its source in words, for a report.
    """

    source: Literal["own", "list", "none"] = "none"
    text: str = "no price is known"
    _rates: "ModelPrice | None" = None
    _hourly: "ModelInfo | None" = None

    def usd(
        self,
        prompt_tokens: float,
        reply_tokens: float,
        cached_tokens: float = 0,
        calls: float = 1,
        *,
        cache_write_tokens: float = 0,
        at: datetime | None = None,
    ) -> float | None:
        """Dollars for these totals, or None without a price.

        Tokens read from the server's cache, or written to it, are part of the prompt's, and
        thinking is part of the reply. Some models charge more for a long prompt, so give the
        number of `calls` that share the totals. Some charge more at certain hours: `at` asks for
        the price at that time, in the place of the one price by which policies are compared.
        """
        if self._rates is None:
            return None
        calls = max(calls, 1)
        read = min(cached_tokens, prompt_tokens)
        written = min(cache_write_tokens, prompt_tokens - read)
        per_call = (tokens / calls for tokens in (prompt_tokens, reply_tokens, read, written))
        return _one_call(self, at if self._hourly else None, *per_call) * calls


# A call is priced for the limit and again for the figures, and each time takes half a millisecond.
@lru_cache(maxsize=1024)
def _one_call(
    price: Price, at: datetime | None, prompt: float, reply: float, read: float, written: float
) -> float:
    from genai_prices import Usage

    rates = price._hourly.get_prices(at) if price._hourly and at else price._rates
    assert rates is not None
    usage = Usage(
        input_tokens=prompt,
        output_tokens=reply,
        cache_read_tokens=read,
        cache_write_tokens=written or None,
    )
    return float(rates.calc_price(usage)["total_price"])


def own_price(own: OwnPrice) -> Price:
    from genai_prices.types import ModelPrice

    def rate(stated: float | None) -> Decimal:
        return Decimal(str(own.input if stated is None else stated))

    rates = ModelPrice(
        input_mtok=rate(own.input),
        output_mtok=rate(own.output),
        cache_read_mtok=rate(own.cached),
        cache_write_mtok=rate(own.cache_write),
    )
    return Price("own", "your own price", rates)


def list_price(name: str, url: str) -> Price:
    """The price at the provider of `url`, else at the model's maker, else at OpenRouter."""
    from genai_prices.data_snapshot import get_snapshot

    # Off-peak rates would make a figure depend on the hour of the run.
    noon = datetime.now(UTC).replace(hour=12, minute=0)
    places = (None, url), (None, None), ("openrouter" if "/" in name else "openai", None)
    for provider_id, provider_url in places:
        with suppress(LookupError):
            provider, model = get_snapshot().find_provider_model(
                name.removeprefix("models/"), None, provider_id, provider_url
            )
            text = f"the list price of {model.id} at {provider.name}"
            rates = model.get_prices(noon)
            if any(model.get_prices(noon.replace(hour=hour)) != rates for hour in range(24)):
                return Price("list", f"{text} at 12:00 UTC", rates, model)
            return Price("list", text, rates)
    return Price()
