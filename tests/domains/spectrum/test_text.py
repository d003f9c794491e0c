import numpy as np
import pytest

from clenvs.core.env.text.domain import NotUnderstoodError
from clenvs.domains.spectrum.text import SpectrumText


@pytest.mark.parametrize(
    "reply",
    [
        "MARK 10-12, 40",
        "mark: 40; 12 - 10.",
        "10-12 40",
        "Answer: mark bins 10-12, 40",
        "MARK 10-12, 40\nThat is, I mark 2 runs.",
        "**MARK** 10\u201312 and 40",
        "MARK 10 to 12,\n40\n\n3 of them are weak",
        "Bins 3-5 look like interference, so I mark 2 runs.\nMARK 10..12, 40",
        "MARK 10-12, 40\nI left out bins 3-5, which look like interference.",
        '```json\n{"mark": [[10, 12], 40]}\n```',
        '{"bins": ["10-12", "40"]}',
        "[10, 11, 12, 40]",
        "```\n10-12, 40\n```",
    ],
)
def test_marks_are_read_as_people_write_them(reply):
    assert np.flatnonzero(SpectrumText().parse(reply)).tolist() == [10, 11, 12, 40]


@pytest.mark.parametrize("reply", ["MARK none", "nothing.", '{"mark": []}'])
def test_nothing_can_be_marked(reply):
    assert not SpectrumText().parse(reply).any()


@pytest.mark.parametrize(
    ("reply", "hint"),
    [
        ("MARK 190-192", "no bin 192"),
        ("MARK -3", "'-3' is no bin"),
        ("MARK 4.5", "'4.5' is no bin"),
        ("3 signals are visible", "Reply with"),
        ("none of this makes sense", "Reply with"),
        ("", "Reply with"),
    ],
)
def test_a_bad_reply_is_told_what_is_wrong(reply, hint):
    with pytest.raises(NotUnderstoodError, match=hint):
        SpectrumText().parse(reply)
