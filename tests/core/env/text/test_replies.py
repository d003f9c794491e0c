"""Replies as models write them: those that are understood, and those that must be asked again."""

import pytest

from clenvs.core.env.text.tools import NotUnderstoodError
from tests.core.env.text import READERS, REFUSED, meaning

TABLES, JOIN = "SHOW TABLES", "SELECT a * b * c, __x__\nFROM t\n\nWHERE n > 1"
EDIT = "edit a.py 3\n    return -x"
BLOCK = "<<<<<<< SEARCH\n    a = 1\n=======\n    a = 2\n\n    b = 3\n>>>>>>> REPLACE"
DIFF = "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n x = 1\n-y = 2\n+y = 3"

#: From each kind of reader and plain reply, to other ways of writing it.
SAME = {
    ("number", "ANSWER 71347.26"): [
        "ANSWER 71{,}347.26",
        "ANSWER 71\u2009347.26",
        "ANSWER $71\\,347.26$",
        "ANSWER \\$71,347.26 (net of 12 refunds)",
        "The query\n```sql\nSELECT 1\n```\nreturned 7134726 cents.\n\nANSWER 71347.26",
        "ANSWER 71347.26\nThe answer excludes 3 deleted rows.",
        "**Final Answer**\n\\[\n\\boxed{71347.26}\n\\]",
        "So the total is $\\boxed{71{,}347.26}$.",
        "## Answer\n\n71347.26\n\nThat is 7134726 cents.",
        "<answer>71347.26</answer>",
        "ANSWER ~~71000~~ 71347.26",
        "Answer: $71,347.26 in 2021\n\nANSWER 71347.26",
        "ANSWER 71347.26, after converting cents to dollars",
        "The answer is 7134726 in cents.\nANSWER 71347.26",
        "I ran\n```sql\nSELECT 1\n```\nANSWER 71347.26",
        "Dividing by 100 gives ANSWER 71347.26",
        '{"answer": 71347.26}',
        '{"name": "answer", "arguments": {"value": 71347.26}}',
        "Maybe ANSWER 5.\n</think>\nANSWER 71347.26",
        "<|channel|>analysis<|message|>ANSWER 5<|end|><|channel|>final<|message|>ANSWER 71347.26",
    ],
    ("number", "ANSWER -1049"): ["ANSWER \u22121,049", "ANSWER -$1049", "ANSWER:\n\n-1049."],
    ("number", "ANSWER 1049"): ["Final answer:\n\n1049.", "ANSWER 1049%", "answer = 1049 orders"],
    ("number", TABLES): [
        "I will look around before I give my ANSWER.\n```sql\nSHOW TABLES\n```",
        "[THINK]Maybe ANSWER 5, but look first.[/THINK]\n```sql\nSHOW TABLES\n```",
        "First the tables.\n\nSHOW TABLES",
        "1. List the tables\n2. Answer the question\n\n```sql\nSHOW TABLES\n```",
        "First the tables: `SHOW TABLES`",
        "Let me look. SHOW TABLES;",
        "SHOW TABLES\n\nThen I will answer.",
        "Select the right table first.\nSHOW TABLES\nThat should list them.",
        "Look:```sql\nSHOW TABLES```",
        "1. List them:\n   ```sql\n   SHOW TABLES\n   ```",
        "<think>\n```sql\nSELECT 1\n</think><sql>SHOW TABLES</sql>",
        '<tool_call>\n{"name": "query", "arguments": {"sql": "SHOW TABLES"}}\n</tool_call>',
        '{"id": "1", "function": {"name": "query", "arguments": "{\\"sql\\": \\"SHOW TABLES\\"}"}}',
        '{"type": "tool_use", "id": "1", "name": "query", "input": {"sql": "SHOW TABLES"}}',
    ],
    ("number", f"```sql\n{JOIN}\n```"): [JOIN, f"Query:\n{JOIN};\nIt multiplies."],
    ("names", "ANSWER New York, St. Louis, Hale and Sons"): [
        "ANSWER new york, st. louis and Hale and Sons.",
        "ANSWER:\n1. New York (1,200)\n2. St. Louis (900)\n3. Hale and Sons (4)",
        "ANSWER 1. New York\n2. St. Louis\n3. Hale and Sons",
        "ANSWER New York,\nSt. Louis, Hale and Sons",
        "ANSWER 1. New York, 2. St. Louis, 3. Hale and Sons",
        "ANSWER New York: 1,200; St. Louis: 900; Hale and Sons: 4, in that order",
        '{"answer": ["New York", "St. Louis", "Hale and Sons"]}',
    ],
    ("names", "ANSWER Oslo"): ["The answer is Oslo.", "ANSWER Oslo, with 120 orders. York lags."],
    ("spectrum", "MARK 10-30, 60-90, 120-150"): [
        "MARK **10-30**, **60-90**, **120-150**",
        "MARK 10-30 (10 dB), 60-90 (6 dB), 120-150",
        "MARK:\n- 10-30\n- 60-90\n- 120-150",
        "**MARK**\n\n1. 10-30: strong\n2. 60-90 \u2014 about 6 dB\n3. bins 120 to 150",
        "MARK 10-30, 60-90, 120-150\n\n**Why:**\n- **10-30**: strong, 21 bins wide",
        "Previous scan: MARK 10-30\n\nThe final answer is $\\boxed{10-30, 60-90, 120-150}$",
        "MARK [10, 30], [60, 90], [120, 150]",
        "MARK [10-30], [60-90], [120-150]",
        "MARK 10-30, 60-90,\n\n120-150",
        "- 40-42: an interferer\n\nFinal answer: MARK 10-30, 60-90, and 120-150.",
        "MARK 10-30, 60-90, 120-150\n\nBins 10-30 are strong, and I skipped 40-42.",
        '{"name": "mark", "arguments": {"ranges": [[10, 30], [60, 90], [120.0, 150]]}}',
    ],
    ("sales", "ANSWER\nP01: 30, 31, 90, 90, 90\nrest: 20"): [
        "ANSWER\nP01: 30 units, 31 units, 90 units, 90 units, 90 units\nrest: 20",
        "ANSWER\nP01: 30, 31, 90, 90, 90\nrest: 20\n\nFor the rest: 5% growth at most.",
        "P01: w1=30, w2=31, w3=90, w4=90, w5=90\nAll others: 20 per week",
        "P01: 30 31 90 90 90  # on offer\nP02-P20: 20",
        "P01: 12 last week\n\n**ANSWER**\n```\nP01: 30 31 90 90 90\nrest: 20\n```\n- P01: on offer",
        "{'P01': [30, 31, 90, 90, 90], 'rest': 20,}",
        '{"forecast": {"P01": {"5": 90, "4": 90, "3": 90, "2": 31, "1": 30}, "rest": 20}}',
    ],
    ("cohort", "ANSWER\nC05: .9 .8 .7\nC17: .9 .8 .7"): [
        "ANSWER\nC05, C17: .9 .8 .7",
        "C05 and C17: 90% / 80% / 70%\nThe rest get the pooled estimate.",
        "| cohort | who | 12 | 24 | 36 |\n|-|-|-|-|-|\n| C05 | old | .9 | .8 | .7 |\n"
        "| C17 | ct low | .9 | .8 | .7 |",
        "C05: 12m: .9, 24m: .8, 36m: .7\nC06: pooled\nC17:\n- .9\n- .8\n- .7",
        "ANSWER C05: .9 .8 .7\nANSWER C17: .9 .8 .7",
    ],
    ("cohort", "ANSWER pooled"): ["The study is small.\n\n**ANSWER** pooled.", "pooled"],
    ("poker", "call"): [
        "This is worth a look. **Call**",
        "<action>call</action>",
        "Call.\n\nThe pot odds are good, and folding is too weak.",
        "**Fold**\nloses 1.\n\n**Call**\nis cheap.\n\nMy final decision: call",
        "**Call** \u2013 it is cheap.\n\nIf he bets again, I fold.",
        "The best move is to call here.",
        "The final answer is $\\boxed{\\text{call}}$",
        "So I'll just call the bet.",
        "\\boxed{call}",
        '{"name": "call", "arguments": {}}',
    ],
    ("poker", "raise to 6"): ["Raise to 6 BB (half pot).", '{"name": "raise", "input": {"to": 6}}'],
    ("codebase", "read pkg/__init__.py"): [
        "Let me look: `read pkg/__init__.py`",
        "**read pkg/__init__.py**",
        "Command: **read** `pkg/__init__.py`",
        "Read pkg/__init__.py.",
        "**Next step:** `read pkg/__init__.py`",
        "1. read pkg/a.py\n2. test\n\nread pkg/__init__.py",
    ],
    ("codebase", EDIT): [
        "edit a.py 3\nwith this line:\n```python\n    return -x\n```\nThis fixes the sign.",
        "edit a.py 3 with this line:\n```python\n    return -x\n```",
        "```\nedit a.py line 3\n```\n```python\n    return -x\n```",
        "<command>edit a.py 3\n    return -x\n</command>",
        '{"name": "edit", "arguments": {"path": "a.py", "first": 3, "last": 3, '
        '"code": "    return -x"}}',
    ],
    ("hard", f"edit a.py\n{BLOCK}\n{BLOCK}"): [
        f"edit `a.py`\n```python\n{BLOCK}\n```\n\n```python\n{BLOCK}\n```\nThat does it.",
        f"```\nedit a.py\n{BLOCK}\n\n{BLOCK}\n```",
    ],
    ("hard", f"patch\n{DIFF}"): [f"patch\n```diff\n{DIFF}\n```", f"So:\n```diff\n{DIFF}\n```"],
    ("hard", "run print(1)"): ["run\n```python\nprint(1)\n```", "run\nprint(1)"],
    ("hard", "read a.py 1-3"): ["read a.py 0-3"],
    ("hard", "read a.py 3-9"): ["read a.py:3-9", "read `a.py` lines 3 to 9"],
    ("hard", "search def \\w+ in pkg/"): ["search `def \\w+` in `pkg/`"],
}

#: Replies of which only a part could be played.
UNCLEAR = {
    "number": [
        *("ANSWER 1.2k", "ANSWER 3 million", "ANSWER 104900 cents", "ANSWER 7/2", "ANSWER 2*3*4"),
        *("ANSWER 12 or 13", "ANSWER 12 (or 13)", "ANSWER 10-12", "ANSWER 10 to 12", "ANSWER 5²"),
        *("ANSWER 71.347,26", "ANSWER 1,04", "ANSWER twelve", "ANSWER not 5", "ANSWER - 5"),
        *("ANSWER 5% lower", "ANSWER \\frac{1}{2}", "ANSWER 3 x 10^4", "ANSWER 1e999"),
        *("ANSWER 5\nANSWER 7", "ANSWER 5\nWait, that is 7.", "ANSWER 5. Actually, it is 7."),
        *("ANSWER 5\nThe answer is 7.", "ANSWER 71,\n347", "The answer is not clear yet."),
        "I will look around before I give my ANSWER.",
        *("ANSWER 104950 (in cents)", "The answer is 5 if deleted rows are excluded."),
        *("The answer is 5. Let me verify the units.", "select a from t;\nselect b from u"),
        "<think>It may be ANSWER 5",
        "```sql\nSELECT a FROM t WHERE",
        "```sql\nSELECT 1\n```\n```sql\nSELECT 2\n```",
        "```sql\nSELECT 1\n```\nANSWER 5",
        "SELECT a FROM t\nThen filter it.\nWHERE a > 1",
        "From the result above, I can't tell",
        '{"name": "answer", "arguments": {"value": "5", "unit": "k"}}',
        '{"name": "query", "arguments": {"sql": "SELECT',
        '{"name": "look", "arguments": {}}',
        '{"answer": 5, "answer": 7}',
    ],
    "names": [
        "ANSWER Oslo\nYork",
        "ANSWER Oslo (tied with York)",
        "ANSWER Oslo or York",
        "ANSWER not Oslo",
        "ANSWER Oslo, which beats York",
    ],
    "spectrum": [
        *("MARK 10-30\nMARK 60-90", "MARK 10-30\nAlso 60-90.", "MARK 10-30 except 15"),
        *("MARK 10-30, the one at 60", "MARK 10-30 (and maybe 60-90)", "MARK 10-30, 60-"),
        *("MARK 10-30,", "MARK [10, 30", "MARK 10-30 (21)", "MARK 10-30\n\nRemove 15."),
        *("MARK:\n- 10-30\n- 40-42: not this one", "MARK 10-30\n\n60-90", "Do not MARK 10-30"),
        *("MARK 7-10\nSilent ones (not in this scan): 60-63", "MARK 7-20 (excluding 12-13)"),
        '{"mark": [7, 10], "silent": [60, 61]}',
        '{"mark": [[10, 20, 30]]}',
        '{"mark": [[10, 30], [60, 9',
    ],
    "sales": [
        *("P01: 1,200 1,300 900\nrest: 2", "P01: 30-35\nrest: 2", "rest: 5%", "P01: 3\nP01: 4"),
        *("rest: 20\nP07 should be 50.", "P01: 1.2k\nrest: 2", "P02: as P01\nP01: 3\nP03: like it"),
        *("P01: 11\nProduct 2: 12\nrest: 20", "P01: 11\nrest: 9\nNow I need the prices."),
        '{"P01": 11, "P_02": 12, "rest": 20}',
        "P01: 11\n\nANSWER\nrest: 20",
        '{"P01": 30, "rest": 2',
        "P01: w5=1, w4=2, w3=3, w2=4, w1=5\nrest: 2",
    ],
    "cohort": [
        "C01: .9 .8 .7\nC02: .9 .8",
        "C01: .9 .8 .7\nC02: same",
        "C01: .9 .8 .7\nThe same for C03 and C05.",
        "C01: .9 .8 .7\nFor C07 I'd say 0.9, 0.8, 0.7.",
        "For C07 I'd say 0.9, 0.8, 0.7.\nC01: .9 .8 .7",
        "C01: .9 .8 .7\nOld ones: .5 .4 .3",
        "| cohort | 36 | 24 | 12 |\n|-|-|-|-|\n| C01 | .7 | .8 | .9 |",
    ],
    "poker": [
        *("Options:\n- fold\n- call", "call (or fold)", "Call\n\nNo, I should fold here."),
        *("call\nfold", "call (if he bluffs, else fold)", "**Pot**\n\n12 BB, which is a lot"),
        *("Fold?", "I won't call", "Action: fold\nAction: call", "call and raise"),
        '[{"name": "call"}, {"name": "fold"}]',
        '{"name": "raise", "arguments": {"to": NaN}}',
    ],
    "codebase": [
        f"{EDIT}\n\nThis fixes the sign.",
        f"{EDIT}\nDone",
        f"{EDIT}\ntest",
        f"edit a.py 3\n{BLOCK}",
        "edit a.py 3\n```diff\n-    return x\n+    return -x\n```",
        "edit a.py 3\n```\n  3|     return -x\n```",
        "edit a.py 3\n```\nx = 1\n```\nand\n```\ny = 2\n```",
        *("Edit a.py 3 x = 1\nsubmit", f"```\n{EDIT}\nsubmit\n```", "write a.py"),
        *("edit a.py 3 return x (fixes the bug)", "edit a.py 3\n    `return x`"),
        "edit a.py 3 if x:\n    return 1",
        "edit a.py 3\nThis deletes it.",
        "write a.py\n```python\nx = 1",
        *("read a.py\nread b.py", "read a.py b.py\nsubmit", "Test passed.", "Search for it"),
    ],
    "hard": [
        f"edit a.py\n{BLOCK}\nedit b.py\n{BLOCK}",
        f"edit a.py\n{BLOCK}\nb.py\n{BLOCK}",
        f"edit a.py\n{BLOCK}\n{BLOCK[:30]}",
        f"edit a.py\n{BLOCK}\nsubmit",
        f"```diff\n{DIFF}\n```\n\nsubmit",
        f"patch\n{DIFF}\nThat does it.",
        *("edit a.py 3\nx = 1", "run the tests", "read a.py 3-9, 20-30"),
    ],
}


@pytest.mark.parametrize(("kind", "plain"), SAME)
def test_an_ordinary_reply_means_what_the_plain_one_does(kind, plain):
    meant = meaning(kind, plain)
    assert meant != REFUSED
    assert [reply for reply in SAME[kind, plain] if meaning(kind, reply) != meant] == []


@pytest.mark.parametrize("kind", UNCLEAR)
def test_a_part_is_never_played(kind):
    assert [reply for reply in UNCLEAR[kind] if meaning(kind, reply) != REFUSED] == []


@pytest.mark.parametrize(
    "sql",
    [
        JOIN,
        "select a\nfrom t\n-- Only live rows.\nwhere not deleted",
        "SELECT a FROM t -- all;\n\nLEFT OUTER JOIN u\nUsing (id)\n\nOFFSET 5",
        "SELECT DISTINCT\nCity, SUM(a)\n- SUM(b)\nFROM t WHERE n = 'a\n\nB c.'",
        "SELECT ('<think>'), '{\"query\": 1}' LIKE '%<action>%'",
        "From t limit 5",
    ],
)
def test_bare_sql_is_passed_on_whole(sql):
    assert READERS["number"].read(sql).arguments == {"sql": sql}


@pytest.mark.parametrize(
    ("kind", "reply", "arguments"),
    [
        ("hard", "search for x in self.items", {"pattern": "for x in self.items"}),
        ("hard", "search a|b in pkg/a.py", {"pattern": "a|b", "path": "pkg/a.py"}),
        (
            "hard",
            f"edit a.py\n{BLOCK}",
            {"path": "a.py", "changes": [{"old": "    a = 1", "new": "    a = 2\n\n    b = 3"}]},
        ),
        (
            "hard",
            'write a.py\n```\n"""Some words."""\n# </think>\nX = {"name": "submit"}\ntest = 1\n```',
            {
                "path": "a.py",
                "content": '"""Some words."""\n# </think>\nX = {"name": "submit"}\ntest = 1\n',
            },
        ),
    ],
)
def test_code_is_passed_on_as_it_was_written(kind, reply, arguments):
    assert READERS[kind].read(reply).arguments == arguments


@pytest.mark.parametrize(
    ("kind", "reply", "reason"),
    [
        ("number", "ANSWER 5\nANSWER 7", 'more than one move, in "ANSWER 5" and "ANSWER 7"'),
        ("spectrum", "MARK 1-3\nAlso 6-9.", '"Also 6-9." might change the move'),
        ("codebase", f"{EDIT}\n\nThis fixes it.", '"This fixes it." may not be part of the file'),
        ("poker", "<think>call", "reasoning after <think> was never closed"),
        ("hard", '{"name": "read", "arguments": {"path": 3}}', "In read path: 3 is not of type"),
    ],
)
def test_a_refusal_says_what_was_not_understood_and_how_to_reply(kind, reply, reason):
    with pytest.raises(NotUnderstoodError) as refusal:
        READERS[kind].read(reply)
    assert reason in str(refusal.value)
    assert str(refusal.value).endswith(READERS[kind].usage)
