"""What tokens cost, and the limits on what a run may spend."""

import math
import threading
from collections.abc import Callable

from clenvs.agents.llm.model import Reply, Usage
from clenvs.core.agent.account import Account
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, RunStoppedError

_KEYWORDS = {"tokens": "max_tokens_total", "dollars": "max_dollars"}
#: What OpenAI and Anthropic charge for input that they write to their cache, against other input.
CACHE_WRITE_RATIO = 1.25


class Prices:
    """Dollars for a million tokens. A price that is not given is unknown, and so NaN."""

    def __init__(
        self,
        input: float | None,
        output: float | None,
        cached: float | None,
        embedding: float | None,
        cache_write: float | None = None,
    ) -> None:
        rest = (output, cached, cache_write)
        if (input is None or output is None) and any(p is not None for p in (input, *rest)):
            raise ConfigError("give both input_price and output_price, in dollars a million tokens")
        if input is not None:
            cached, usual = input if cached is None else cached, checks.number("input_price", input)
            cache_write = CACHE_WRITE_RATIO * usual if cache_write is None else cache_write
        given = {"input": input, "output": output, "cached": cached, "embedding": embedding}
        given["cache_write"] = cache_write
        #: In the order of ``Usage.by_price``.
        self.rates = [
            math.nan if price is None else checks.number(f"{name}_price", price) / 1e6
            for name, price in given.items()
        ]

    def cost(self, usage: Usage | None) -> dict[str, float]:
        """The tokens and the dollars of a call."""
        if usage is None:
            return {"tokens": math.nan, "dollars": math.nan}
        priced = zip(usage.by_price().values(), self.rates, strict=True)
        dollars = sum(count * rate for count, rate in priced if count)
        return {"tokens": sum(usage), "dollars": dollars}

    def worst_cost(self, usage: Usage) -> dict[str, float]:
        """The same, if the server should bill all the input at its highest price."""
        tokens = usage.input
        ways = usage, usage._replace(cache_write=tokens), usage._replace(input=0, cached=tokens)
        return max(map(self.cost, ways), key=lambda cost: cost["dollars"])


class Budget:
    """Lets calls through until a limit is reached, which the last call alone can pass.

    Calls under way are reckoned at their worst, so near a limit they go one at a time.
    """

    def __init__(
        self, account: Account, prices: Prices, tokens: float | None, dollars: float | None
    ) -> None:
        self.account, self.prices = account, prices
        self.limits = {
            name: checks.positive(_KEYWORDS[name], limit)
            for name, limit in (("tokens", tokens), ("dollars", dollars))
            if limit is not None
        }
        self._reserved: list[dict[str, float]] = []
        self._settled = threading.Condition()
        self.require_price(Usage(1, 1), "input_price and output_price")

    def require_price(self, usage: Usage, keywords: str) -> None:
        """Refuse a limit in dollars if tokens of this kind have no price."""
        if "dollars" in self.limits and math.isnan(self.prices.cost(usage)["dollars"]):
            raise ConfigError(f"max_dollars needs {keywords}")

    def spend(self, call: Callable[[], Reply], worst: Usage) -> Reply:
        """Make a call that uses at most ``worst``, or raise ``RunStoppedError``."""
        reservation = self.prices.worst_cost(worst)
        with self._settled:
            self._settled.wait_for(lambda: not (self._reserved and self._reached()))
            if name := self._reached():
                share = self.account.allowance.share
                part = f"this shard's {share:.0%} of what was left of " if share < 1 else ""
                raise RunStoppedError(
                    f"{part}{_KEYWORDS[name]}={self.limits[name]:,.10g} is reached, with "
                    f"{self.account.spent.get(name, 0):,.10g} spent: raise it to go on"
                )
            self._reserved.append(reservation)
        reply = None
        try:
            reply = call()
        finally:
            with self._settled:
                self._reserved.remove(reservation)
                if reply is not None:
                    self._book(reply.usage)
                self._settled.notify_all()
        if reply.usage is None and self.limits:
            keywords = " and ".join(_KEYWORDS[name] for name in self.limits)
            raise ConfigError(f"{keywords} can't be kept: the model doesn't report its tokens")
        return reply

    def _book(self, usage: Usage | None) -> None:
        for name, amount in self.prices.cost(usage).items():
            if not math.isnan(amount):
                self.account.spent[name] = self.account.spent.get(name, 0) + amount

    def _reached(self) -> str | None:
        for name, limit in self.limits.items():
            if sum(each[name] for each in self._reserved) >= self.account.left(name, limit):
                return name
        return None
