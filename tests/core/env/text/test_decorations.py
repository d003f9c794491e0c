"""However a valid reply is decorated, its move is the same or it is refused."""

import re
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clenvs.core.env.text import markdown
from tests.core.env.text import CITIES, READERS, REFUSED, meaning


def rows(letter, numbers, count):
    table = st.dictionaries(st.integers(1, 20), st.lists(numbers, min_size=count, max_size=count))
    return table.filter(bool).map(
        lambda table: "\n".join(
            ["ANSWER", *(f"{letter}{n:02}: {' '.join(map(str, row))}" for n, row in table.items())]
        )
    )


RANGE = st.builds(lambda first, more: f"{first}-{first + more}", *[st.integers(0, 95)] * 2)
CODE = st.sampled_from(["x = a * b * c", "def f(_a_):\n    return [1]\n\n\nY = 2", "import os"])
SQL = st.sampled_from(["SHOW TABLES", "SELECT a * b * c\nFROM _t_\nWHERE a > 1", "DESCRIBE t"])
PLAIN = {
    "poker": st.sampled_from(["fold", "check", "call", "raise half", "raise to 12.5", "all-in"]),
    "spectrum": st.lists(RANGE, min_size=1, max_size=5).map(lambda x: "MARK " + ", ".join(x)),
    "sales": rows("P", st.integers(0, 999), 5),
    "cohort": rows("C", st.integers(0, 100).map(lambda n: n / 100), 3),
    "number": SQL | st.integers(-(10**9), 10**9).map(lambda n: f"ANSWER {n / 100:,.2f}"),
    "names": st.permutations(CITIES).map(lambda names: "ANSWER " + ", ".join(names[:3])),
    "codebase": st.sampled_from(["submit", "test", "read a/__init__.py", "search a * b"])
    | CODE.map("edit a.py 3-4\n{}".format)
    | CODE.map("write a.py\n```python\n{}\n```".format),
    "hard": st.sampled_from(["undo", "list a/", "read a.py 3-9", "search ^def .*_x in a/"])
    | CODE.map("run\n```\n{}\n```".format)
    | CODE.map("edit a.py\n<<<<<<< SEARCH\nx\n=======\n{}\n>>>>>>> REPLACE".format),
}
PROSE = st.sampled_from(
    [
        *("Let me think.", "Here is my reply:", "That should do it.", "Done", "## Step 2", "---"),
        *("I will look before I give my ANSWER.", "The answer excludes 3 deleted rows."),
        *("With 12 of 40 gone, I am fairly sure.", "Select the best one.", "Test passed."),
        *("For the rest: 5% growth at most.", "I mark 2 runs (both weak).", "- It is cheap."),
        *("Search for the cause later.", "Confidence: 80%", "From here on, it is easy."),
    ]
)
TAGS = st.sampled_from(["<think>{}</think>", "[THINK]{}[/THINK]", "<reasoning>\n{}\n</reasoning>"])


def each_line(form):
    return lambda reply: "\n".join(form.format(line) for line in reply.split("\n"))


@st.composite
def decorated(draw, kind):
    plain = reply = draw(PLAIN[kind])
    has_code = bool(re.match("edit|write|run|SELECT", plain))
    if not has_code and kind not in ("codebase", "hard") and draw(st.booleans()):
        mark = draw(st.sampled_from(["**{}**", "*{}*", "`{}`", "{} (a guess)", "\\boxed{{{}}}"]))
        pattern = r"(?<= )-?\d[\d.,-]*(?<=\d)"
        reply = re.sub(pattern, lambda n: mark.format(n[0]) if draw(st.booleans()) else n[0], reply)
    forms = ["{}", "````\n{}\n````", "~~~text\n{}\n~~~", "<action>{}</action>", "\n\n{}\n"]
    forms = [form.format for form in forms]
    if not has_code:
        forms += map(each_line, ["**{}**", "`{}`", "> {}", "- {}", "### {}", "Final answer: {}"])
    reply = draw(st.sampled_from(forms))(reply)
    gap = draw(st.sampled_from(["\n", "\n\n"]))
    before, after = (draw(st.lists(PROSE, max_size=2)) for _ in range(2))
    thoughts = [draw(TAGS).format(draw(PLAIN[kind])) for _ in range(draw(st.integers(0, 1)))]
    reply = gap.join([*thoughts, *before, reply, *after])
    return plain, reply.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


@pytest.mark.parametrize("kind", READERS)
def test_a_decorated_reply_is_the_same_move_or_refused_and_mostly_understood(kind):
    refused = []

    @settings(derandomize=True, deadline=None, max_examples=150)
    @given(decorated(kind))
    def check(pair):
        meant, found = (meaning(kind, reply) for reply in pair)
        assert meant != REFUSED
        assert found in (meant, REFUSED)
        refused.append(found == REFUSED)

    check()
    assert sum(refused) < len(refused) / 3


@pytest.mark.parametrize("kind", READERS)
@settings(derandomize=True, deadline=None, max_examples=30)
@given(data=st.data())
def test_a_move_as_a_tool_call_is_the_same_move_and_cut_off_it_is_refused(kind, data):
    plain = data.draw(PLAIN[kind])
    call = str(READERS[kind].read(plain))
    assert meaning(kind, call) == meaning(kind, plain)
    assert meaning(kind, call[: data.draw(st.integers(0, len(call) - 1))]) == REFUSED


PIECES = ["ANSWER ", "MARK ", "P01", "C02", "rest", "SELECT ", "edit a.py ", "run", "patch", "call"]
PIECES += ["```", "<think>", "</think>", '{"name": "', '{"rest": ', "1", "9" * 5000, "٣", "\ud800"]
PIECES += ["\\boxed{", "- ", "\n", *' \t\0\r,:.-*_`"(){}[]|>#\\']
NOISE = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(NOISE)
def test_any_text_is_a_move_or_is_refused(reply):
    for kind in READERS:
        assert meaning(kind, reply) == meaning(kind, reply + "\n")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("a1 \t\n.)-+*#>_~=[]<|&;", max_size=12))
def test_text_that_skips_the_parser_reads_as_it_would_have(reply):
    def read():
        return [(line.source, line.text, line.is_item) for line in markdown.read_lines(reply)]

    if "~~~" not in reply:
        always = re.compile("")
        with mock.patch.multiple(markdown, _BLOCK_MARKUP=always, _INLINE_MARKUP=always):
            parsed = read()
        assert read() == parsed
