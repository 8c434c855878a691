"""What tokens cost: the user's own price, or the list price in genai-prices' bundled table."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from .settings import OwnPrice

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice


@dataclass(frozen=True)
class Price:
    """A model's price.

    Attributes:
        source: Whose it is.
        text: Its source in words, for a report.
    """

    source: Literal["own", "list", "none"] = "none"
    text: str = "no price is known"
    _rates: "ModelPrice | None" = None

    def usd(
        self, prompt_tokens: float, reply_tokens: float, cached_tokens: float = 0, calls: float = 1
    ) -> float | None:
        """Dollars for these totals, or None without a price.

        Cached tokens are part of the prompt's, and thinking is part of the reply. Some models
        charge more for a long prompt, so give the number of `calls` that share the totals.
        """
        if self._rates is None:
            return None
        from genai_prices import Usage

        calls = max(calls, 1)
        usage = Usage(
            input_tokens=prompt_tokens / calls,
            output_tokens=reply_tokens / calls,
            cache_read_tokens=min(cached_tokens, prompt_tokens) / calls,
        )
        return float(self._rates.calc_price(usage)["total_price"]) * calls


def own_price(own: OwnPrice) -> Price:
    from genai_prices.types import ModelPrice

    cached = own.input if own.cached is None else own.cached
    prompt, reply, read = (Decimal(str(rate)) for rate in (own.input, own.output, cached))
    rates = ModelPrice(input_mtok=prompt, output_mtok=reply, cache_read_mtok=read)
    return Price("own", "your own price", rates)


def list_price(name: str, url: str) -> Price:
    """The price at the provider of `url`, else at the model's maker, else at OpenRouter."""
    from genai_prices.data_snapshot import get_snapshot

    # Off-peak rates would make a figure depend on the hour of the run.
    noon = datetime.now(UTC).replace(hour=12)
    places = (None, url), (None, None), ("openrouter" if "/" in name else "openai", None)
    for provider_id, provider_url in places:
        with suppress(LookupError):
            provider, model = get_snapshot().find_provider_model(
                name.removeprefix("models/"), None, provider_id, provider_url
            )
            text = f"the list price of {model.id} at {provider.name}"
            return Price("list", text, model.get_prices(noon))
    return Price()
