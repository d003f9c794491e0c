"""The tags that language models put around their reasoning, and around their moves."""

import re

from clenvs.core.env.text.tools import NotUnderstoodError

_REASONING = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|scratch_?pad|analysis)"
_OPENS = (
    rf"<{_REASONING}>|(?<!\w)\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>|"
    r"(?:<\|start\|>assistant)?<\|channel\|>analysis"
)
_CLOSES = (
    rf"</{_REASONING}>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>|"
    r"(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>"
)
_MOVE = r"(?:(?:final_)?answer|action|move|command|sql|query|tool_call|response|output|final)"
_WRAPPERS = (
    rf"(?<![^\s>.:*])<{_MOVE}>|</{_MOVE}>(?![^\s<.*])|"
    r"\[TOOL_CALLS\]|<\|(?:return|end|im_end|eot_id|endoftext|(?:begin|end)_of_(?:box|solution))\|>"
)
#: A tag in a code fence, a code span or a string literal is part of the move.
_QUOTED = (
    r"^[ \t]*(?P<fence>```+|~~~+)[^`\n]*\n.*?^[ \t]*(?P=fence)|`[^`\n]+`|"
    r"""[:=(,\[] ?(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
)
_FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL
_THOUGHT_TAG = re.compile(rf"(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})|{_QUOTED}", _FLAGS)
_WRAPPER_TAG = re.compile(rf"(?P<tag>{_WRAPPERS})|{_QUOTED}", _FLAGS)
_CLOSING_TAG = re.compile(_CLOSES, _FLAGS)
_ANY_TAG = re.compile("[<\\[◁]")


def without_reasoning(reply: str) -> str:
    """What a reply says outside its reasoning. Raises ``NotUnderstoodError`` if that is cut off.

    A closing tag alone ends reasoning too, since a chat template may have opened it.
    """
    if not _ANY_TAG.search(reply):
        return reply
    said, start, at = "", 0, 0
    while tag := _THOUGHT_TAG.search(reply, at):
        at = tag.end()
        if tag["opens"]:
            closing = _closing(reply, tag)
            said, start, at = f"{said}{reply[start : tag.start()]}\n", closing, closing
        elif tag["closes"]:
            said, start = "", at
    return said + reply[start:]


def without_wrappers(reply: str) -> str:
    """A reply without tags such as ``<action>``. An ``<answer>`` becomes the word."""

    def successor(found: re.Match[str]) -> str:
        if not found["tag"]:
            return found[0]
        return "\nAnswer:\n" if re.fullmatch(r"<\w*answer>", found[0].lower()) else "\n"

    return _WRAPPER_TAG.sub(successor, reply) if _ANY_TAG.search(reply) else reply


def _closing(reply: str, opening: re.Match[str]) -> int:
    """Where the reasoning ends that a tag opens. Tags of other names may be nested in it."""
    name = opening[0].lower()
    for closing in _CLOSING_TAG.finditer(reply, opening.end()):
        if "|" in name or closing[0].lower().replace("/", "") == name:
            return closing.end()
    raise NotUnderstoodError(f"The reasoning after {opening[0]} was never closed: keep it shorter.")
