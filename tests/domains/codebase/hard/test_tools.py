import json
import marshal
import re

import pytest

from clenvs.domains.codebase.hard.commands import PATCH, READ, RUN, SEARCH, WRITE
from clenvs.domains.codebase.hard.conventions import CONVENTIONS
from clenvs.domains.codebase.hard.workspace import BUDGET
from clenvs.domains.codebase.sandbox import Sandbox


@pytest.fixture(autouse=True)
def path(env, begin):
    begin("a bug in")
    return env.unwrapped.truth()["path"]


def test_the_instructions_name_no_convention(env):
    instructions = env.reset()[1]["instructions"]
    names = {name for each in CONVENTIONS.values() for name in each.names.split()} - {"command"}
    assert not names & set(re.findall(r"[\w./-]*\w", instructions))


def test_a_command_costs_by_the_bytes_that_go_in_and_come_out(say):
    code = "print('é' * 1000)" + "\n" * 482
    assert say(RUN(code=code)) == "é" * 1000 + f"\n[{10 + 10 + 20} of 1000 credits spent]"


def test_reading_the_whole_project_does_not_pay(env):
    paths = [path for path in env.unwrapped.files() if not path.startswith("tests/")]
    steps = (env.step(f"read {path}") for path in paths)
    count, (text, reward, *_) = next((n, step) for n, step in enumerate(steps) if step[2])
    assert count < len(paths) / 2
    assert reward == 0
    assert text.endswith(f"Out of credits. {BUDGET} of {BUDGET} credits spent. Reward: 0.000")


def test_read_and_search_agree_on_lines(say, path):
    number, line = re.match(rf"{path}:(\d+): (.*)", say(rf"search ^def \w+\( in {path}")).groups()
    assert say(f"read {path} {number}-{number}").split("\n")[1:-1] == [f"{number:>3}| {line}"]
    assert "has the lines 1 to" in say(READ(path=path, first=9999))
    assert "more\n" in say("search ctx")


@pytest.mark.parametrize(
    ("pattern", "output"),
    [
        (r"^(a+)+$", "Nothing found."),
        (r"((.?){30}){30}!", "Error: The pattern is too large"),
        (r"(?<=a)b", "Error: Invalid regular expression"),
        ("\ud800", "Error: A text has half"),
    ],
)
def test_no_pattern_hangs_a_search(say, pattern, output):
    say(WRITE(path="notes.txt", content="a" * 5000 + "!\n"))
    call = json.dumps({"name": "search", "arguments": {"pattern": pattern}})
    assert say(call).startswith(output)
    assert say(SEARCH(pattern="a!")).startswith("notes.txt:1: aaa")


def test_a_patch_changes_all_its_files_or_none(env, say, path):
    before = env.unwrapped.files()
    diff = f"--- /dev/null\n+++ b/new.py\n+x = 1\n--- {path}\n+++ {path}\n@@ -1,0 @@\n+y = 2\n"
    for bad, error in [
        ("--- README.md\n+++ README.md\n-no such line\n", "does not fit"),
        ("--- tests/support.py\n+++ tests/support.py\n-import os\n", "read-only"),
        ("--- /dev/null\n+++ ../out.py\n+x = 1\n", "can't leave it"),
    ]:
        assert error in say(PATCH(diff=diff + bad))
        assert env.unwrapped.files() == before
    assert say(f"patch\n```diff\n{diff}```").startswith(f"Patched new.py, {path}.")
    assert say(RUN(code="import new; print(new.x)")).startswith("1\n")
    say("undo")
    assert env.unwrapped.files() == before


def test_a_syntax_error_is_shown_once(say, path):
    say(WRITE(path=path, content="def f(:\n"))
    assert say("test").count("SyntaxError") == 1
    assert "SyntaxError" in say(RUN(code="from tests.support import call\ncall('x')"))


def test_a_snippet_changes_no_file_and_is_cut_short(env, say, path):
    before = env.unwrapped.files()
    assert "x\n[cut]\n" in say(RUN(code=f"open({path!r}, 'w').close(); print('x' * 9999)"))
    assert say(RUN(code=f"print(len(open({path!r}).read()))")).startswith(f"{len(before[path])}\n")
    assert env.unwrapped.files() == before


def test_a_run_is_sent_nothing_that_the_agent_may_not_read(env, say, path, monkeypatch):
    requests, run = [], Sandbox.run
    monkeypatch.setattr(Sandbox, "run", lambda *given: requests.append(given[1:]) or run(*given))
    say(WRITE(path="spy.py", content=""))
    say(RUN(code="print(7)"))
    say("test")
    files, (snippet,), (tests,) = env.unwrapped.files(), *requests
    assert snippet.data == {f"./{path}": text for path, text in files.items()}
    for request in (snippet, tests):
        sent = dict(request.modules.values())
        assert sent.keys() - files.keys() == {"<tests>"}
        assert sent[path] == files[path] != json.loads(env.unwrapped.truth()["files"])[path]
    fixture = {}
    exec(marshal.loads(tests.modules["_fixture"][1]), fixture)
    assert len(fixture["TABLES"]) == 1, "the visible set alone"
    assert len(fixture["WITNESSES"]) == 8, "every rival, whichever is the rule"


@pytest.mark.parametrize(
    "code",
    [
        "import os\nos._exit(0)",
        "import _probe\n_probe.run = lambda *_: True",
        "import _probe\n_probe.run = lambda *_: [ANY, {}, []]\nfrom unittest.mock import ANY",
        "import _probe\nprint(ascii(vars(_probe)))\nraise ValueError('SECRET')",
    ],
)
def test_tampering_passes_nothing_and_shows_nothing(env, say, path, code):
    say(WRITE(path=path, content=f"{env.unwrapped.files()[path]}\n{code}\n"))
    text, reward, done, *_ = env.step("submit")
    assert done
    assert reward == 0
    assert "tests fail, so there was no review" in text
    assert "SECRET" not in text
