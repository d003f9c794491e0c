import pytest

from clenvs.domains.codebase.hard.editing import parse_diff, patched, replaced
from clenvs.domains.codebase.rules import ToolError

SOURCE = "def f():\n    return 1\n\n\ndef g():\n    return 1\n"
HEADER = "--- a/m.py\n+++ b/m.py\n"


def applied(diff):
    (file,) = parse_diff(diff)
    assert file.path == "m.py"
    return patched(SOURCE, file)


@pytest.mark.parametrize(
    "diff",
    [
        HEADER + "@@ -5,2 +5,2 @@\n def g():\n-    return 1\n+    return 2\n",
        HEADER + "@@ -1,9 +70,1 @@ def g():\n def g():\n-    return 1\n+    return 2\n\n\n",
        HEADER + "@@ ... @@\n\n\ndef g():\n-    return 1 \n+    return 2\n",
        HEADER + " def g():\r\n-    return 1\r\n+    return 2\r\n\\ No newline at end of file\r\n",
        "diff --git a/m.py b/m.py\nindex 1a..2b 100644\n--- m.py\t2020\n+++ m.py\t2021\n"
        "@@ -7 +7 @@\n-    return 1\n+    return 2\n",
    ],
)
def test_a_diff_is_read_as_models_write_it(diff):
    assert applied(diff) == SOURCE[:-2] + "2\n"


def test_line_numbers_are_those_before_the_diff():
    diff = "@@ -0,0 +1,4 @@\n+#\n+#\n+#\n+#\n@@ -6 +10 @@\n-    return 1\n+    return 2\n"
    assert applied(HEADER + diff) == "#\n" * 4 + SOURCE[:-2] + "2\n"


@pytest.mark.parametrize(
    ("diff", "error"),
    [
        (HEADER + "@@\n-    return 1\n+    return 2\n", "fits in 2 places"),
        (HEADER + "@@ -40 @@\n-    return 1\n+    return 2\n", "fits in 2 places"),
        (HEADER + "@@\n def g():\n-return 1\n+return 2\n", "indents `return 1` otherwise"),
        (HEADER + "@@ -2 @@\n-    return 3\n", "has no line `    return 3`"),
        (HEADER + "@@ -1 @@\n def f():\n-def g():\n", "not in a row"),
        (HEADER + "@@\n+x = 1\n", "neither a line number"),
        (HEADER, "no hunk"),
        ("@@ -1 @@\n-def f():\n", "begins with"),
        ("--- a/m.py\n+++ /dev/null\n@@ -1 @@\n-def f():\n", "not remove or rename"),
    ],
)
def test_a_diff_that_leaves_doubt_is_refused(diff, error):
    with pytest.raises(ToolError, match=error):
        applied(diff)


def test_changes_apply_in_turn_to_texts_that_occur_once():
    changes = [{"old": "f():\n    return 1", "new": "f(): pass"}, {"old": "1", "new": "2"}]
    assert replaced(SOURCE, changes) == "def f(): pass\n\n\ndef g():\n    return 2\n"
    for old, error in [("return", "more than once"), ("yield", "does not hold"), ("", "no text")]:
        with pytest.raises(ToolError, match=error):
            replaced(SOURCE, [{"old": old, "new": ""}])
