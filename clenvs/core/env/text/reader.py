"""The one reader of replies."""

import json

from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool


class Reader:
    """Reads a reply as a call of one of ``tools``."""

    def __init__(self, tools: tuple[Tool, ...], usage: str) -> None:
        self.tools, self.usage = tools, usage

    def read(self, reply: str) -> Call:
        """The reply's move. Raises ``NotUnderstoodError``."""
        try:
            call = Call(**json.loads(reply))
        except (ValueError, TypeError):
            raise NotUnderstoodError(self.usage) from None
        if call.name not in {tool.name for tool in self.tools}:
            raise NotUnderstoodError(self.usage)
        return call
