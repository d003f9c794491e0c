"""``CL/SpectrumText-v0``."""

import re

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.text.domain import NotUnderstoodError, TextForm
from clenvs.domains.parts.one_step.base import named
from clenvs.domains.spectrum import wording
from clenvs.domains.spectrum.domain import Spectrum
from clenvs.domains.spectrum.rules import OBSERVATION, SPOT_CHECKS
from clenvs.domains.spectrum.world import BINS, NARROWEST, WIDEST

_FORMAT = 'Reply with bins and ranges, such as "MARK 10-13, 40, 77-80", or with "MARK none".'

# In lower case it must open a line or be a JSON key, since prose may say "I mark 2 runs".
_COMMAND = re.compile(
    r"""(?:\bMARK|(?i:^[ *`>]*(?:answer\W{1,3})?(?:i )?mark|["'](?:marks?|bins)))"""
    r"""["'*`\s:=]*(?i:bins\W{1,2})?(?=[\d\[-]|(?i:none|nothing))""",
    re.MULTILINE,
)
_LIST = re.compile(r"(?:[\d\s,;\[\]-]|and\b|\.(?=\d))*", re.ASCII)
_DASH = re.compile(r"(?<=\d) {0,3}(?:[-\u2010-\u2015\u2212]|\.\.|to) {0,3}(?=\d)")
_PAIR = re.compile(r"\[\s*(\d+)\s*,\s*(\d+)\s*\]")
_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")


class SpectrumText(TextForm):
    """A scan as a table of readings, answered with ranges of bins."""

    default_reply = "MARK none"
    instructions = f"""\
You monitor a radio band of {BINS} bins, numbered 0 to {BINS - 1}. About a dozen resident \
transmitters share it, each {NARROWEST} to {WIDEST} bins wide. Each task shows one noisy scan. \
Only some residents are on air in a scan, signals fade, and passing interferers that are not \
residents show up too, some channels drawing more of them than others.
Mark every bin that belongs to a resident transmitter, the silent ones included. Your reward is \
the overlap (intersection over union) of your marks with the resident bins. Afterwards you are \
told the truth about {SPOT_CHECKS} spot-checked bins. Later scans are of the same band, in which \
transmitters may retune, retire or arrive without notice.
{_FORMAT} A range includes both of its ends. JSON such as {{"mark": [[10, 13], 40]}} works too."""

    def __init__(self) -> None:
        super().__init__(Spectrum(1))

    def narrate(self, observation: Array, reward: float, done: bool) -> str:
        view = named(observation, OBSERVATION)[0]
        return wording.feedback(view, reward) if done else wording.scan(view)

    def parse(self, reply: str) -> Array:
        marks = np.zeros(BINS, np.int8)
        for item in _items(reply):
            if not (found := _RANGE.fullmatch(item)):
                raise NotUnderstoodError(f"{item[:20]!r} is no bin or range. {_FORMAT}")
            first, last = sorted(int(end or found[1]) for end in found.groups())
            if last >= BINS:
                raise NotUnderstoodError(f"There is no bin {last}: bins go from 0 to {BINS - 1}.")
            marks[first : last + 1] = 1
        return marks


def _items(reply: str) -> list[str]:
    """The bins and ranges after the last command, or of a reply that is nothing but a list."""
    *before, rest = _COMMAND.split(reply.strip().strip("`"))
    rest = _DASH.sub("-", re.sub("[\"']", "", rest.lower())).strip()
    if re.match(r"(none|nothing)\b", rest) and (before or rest.rstrip(".").isalpha()):
        return []
    if rest.startswith("["):  # inside a JSON list, a pair is a range
        rest = "[" + _PAIR.sub(r"\1-\2", rest[1:])
    listed = next(_LIST.finditer(rest))[0]
    if not listed.strip() or (not before and rest[len(listed) :].strip(".")):
        raise NotUnderstoodError(_FORMAT)
    return re.findall(r"[\d.-]+", re.split(r"\n\s*\n", listed)[0])
