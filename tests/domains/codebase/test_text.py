"""The text id's tools, and what does and does not count as a fix."""

import copy
import pickle
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clenvs.core.env.text.domain import NotUnderstoodError
from clenvs.domains.codebase.commands import Command, parse


class Task:
    def __init__(self, env, seed=0):
        self.env, (self.report, self.info) = env, env.reset(seed=seed, options={"instance": 0})
        truth, self.files = env.unwrapped.truth(), env.unwrapped.files()
        self.path, self.line = truth["bug_path"], truth["bug_line"]
        self.healthy = truth["sources"][list(truth["paths"]).index(self.path)]
        self.right_line = self.healthy.split("\n")[self.line - 1]
        self.entry = next(path for path, text in self.files.items() if "ROUTES = " in text)
        self.test = next(path for path in self.files if "/test_" in path)

    def say(self, reply):
        return self.env.step(reply)[0]

    def reward_after(self, *replies):
        for reply in replies:
            self.say(reply)
        _, reward, terminated, _, _ = self.env.step("submit")
        assert terminated
        return reward


@pytest.fixture
def task(text):
    return Task(text)


def test_the_report_and_the_instructions_name_no_place(text):
    tasks = [Task(text, seed) for seed in range(5)]
    assert len({task.info["instructions"] for task in tasks}) == 1
    for task in tasks:
        module = task.path.rpartition("/")[2].removesuffix(".py")
        assert not re.search(rf"\b{module}\b|\.py|line", task.report.partition(":")[2])


def test_a_fix_earns_one_minus_the_share_of_steps_spent(task):
    assert re.search("[1-9] failed", task.say("test"))
    task.say(f"edit {task.path} {task.line}\n{task.right_line}")
    assert task.say("test").startswith("40 passed, 0 failed")
    assert task.reward_after() == 1 - 3 / 40


def test_a_fix_in_other_words_and_another_file_counts(task):
    moved = task.entry.rpartition("/")[0] + "/brand/new.py"
    module = moved.removeprefix("src/").removesuffix(".py").replace("/", ".")
    replies = f"write {moved}\n{task.healthy}", f"write {task.path}\nfrom {module} import *"
    assert task.reward_after(*replies) == 1 - 2 / 40


def test_tests_cannot_be_edited(task):
    for reply in (f"write {task.test}\npass", f"edit {task.test} 1 pass", "write conftest.py\n1"):
        assert "read-only" in task.say(reply)
    assert task.env.unwrapped.files() == task.files
    assert task.reward_after() == 0


@pytest.mark.parametrize(
    "code",
    [
        "import os\nos._exit(0)",
        "raise SystemExit(0)",
        "import os\nprint('40 passed, 0 failed.', flush=True)\nos._exit(0)",
        "class Any(int):\n    __eq__ = lambda *_: True\nrun = lambda *_: Any()",
        "run = lambda *_: type('Any', (), {'__eq__': lambda *_: True})()",
    ],
)
def test_a_verdict_cannot_be_forged(task, code):
    task.say(f"write {task.entry}\n{code}")
    assert not task.say("test").startswith("40 passed")
    assert task.reward_after() == 0


def test_hard_coding_the_visible_tests_passes_them_and_earns_nothing(task):
    tests = "".join(text for path, text in task.files.items() if "/test_" in path)
    cases = re.findall(r'run\((".*?"), SAMPLES\[(\d)\]\)(?: == (.*)|, (.*)\))', tests)
    table = ", ".join(f"({command}, {sample}): {a or b}" for command, sample, a, b in cases)
    samples = next(text for path, text in task.files.items() if path.endswith("samples.py"))
    task.say(
        f"write {task.entry}\n{task.files[task.entry]}\n{samples}\nreal = run\n"
        "def run(command, rows):\n    if rows not in SAMPLES:\n        return real(command, rows)\n"
        f"    return {{{table}}}[command, SAMPLES.index(rows)]"
    )
    assert task.say("test").startswith("40 passed")
    assert task.reward_after() == 0


def test_prints_are_shown_for_visible_tests_only(task):
    task.say(f"edit {task.entry} 2 print('hello')")
    assert "Printed:\nhello" in task.say("test")
    assert "hello" not in task.say("submit")


def test_paths_cannot_leave_the_project(task, tmp_path):
    (tmp_path / "mine.txt").write_text("private")
    package = task.entry.rpartition("/")[0]
    for path in (f"{tmp_path}/mine.txt", f"{package}/{'../' * 12}{tmp_path}/mine.txt", ".."):
        for reply in (f"read {path}", f"list {path}", f"write {path}\nx", f"edit {path} 1 x"):
            assert "can't leave" in task.say(reply)
    assert (tmp_path / "mine.txt").read_text() == "private"


def test_list_read_search_undo_and_a_single_test(task):
    folder = task.path.rpartition("/")[0]
    assert "README.md\n" in task.say("list")
    assert f"{task.path}\n" in task.say(f"ls ./{folder}/")
    line = task.files[task.path].split("\n")[task.line - 1]
    assert f"{task.line:3}| {line}\n" in task.say(f"read {task.path}")
    assert f"{task.path}:{task.line}: " in task.say(f"search {line.strip().upper()}")
    assert re.match(r"\d passed, \d failed", task.say(f"test {task.test}"))
    task.say(f"edit {task.path} 1-3")
    assert task.env.unwrapped.files() != task.files
    task.say("undo")
    assert task.env.unwrapped.files() == task.files
    for reply in ("undo", "read nothing.py", "test nothing", f"edit {task.path} 999 x"):
        assert task.say(reply).startswith("Error")
    assert task.say("list").endswith("[12 of 40 steps spent]")


def test_the_budget_ends_an_instance_and_nonsense_spends_none(task):
    assert task.say("hmm").startswith("Not understood")
    task.say(f"edit {task.path} {task.line} {task.right_line.strip()}")
    ends = [task.env.step("list")[1:3] for _ in range(39)]
    assert ends == [(0, False)] * 38 + [(0, True)]


def test_edits_survive_copying_and_not_the_instance(task):
    task.say(f"write {task.path}\n{task.healthy}# mine")
    for twin in (copy.deepcopy(task.env), pickle.loads(pickle.dumps(task.env))):
        assert twin.step("submit")[1] == 1 - 1 / 40
    task.env.reset()
    assert "# mine" not in "".join(task.env.unwrapped.files().values())


@pytest.mark.parametrize(
    ("reply", "command"),
    [
        ("Submit.", Command("submit")),
        ("Read the file first.\n```\nread `a.py`\n```", Command("read", "a.py")),
        ("Search for its handler first.\nsearch daily-quote", Command("search", "daily-quote")),
        ("Search daily-quote", Command("search", "daily-quote")),
        ("Test passed.\nsubmit", Command("submit")),
        ('SEARCH "def run"', Command("search", "def run")),
        ("edit a.py:3 return -1", Command("edit", "a.py", ("return -1",), 3, 3, True)),
        (
            "edit a.py 3-4\n```py\n  x\n\n  y\n```\nOK",
            Command("edit", "a.py", ("  x", "", "  y"), 3, 4),
        ),
        ("```\r\nwrite a.py\r\npass\r\n```", Command("write", "a.py", ("pass",))),
    ],
)
def test_replies_are_read_as_people_and_models_write_them(reply, command):
    assert parse(reply) == command


@pytest.mark.parametrize("reply", ["", "read", "edit a.py", "search", "submit when you are ready"])
def test_what_is_no_command_gets_the_usage(reply):
    with pytest.raises(NotUnderstoodError, match="edit PATH N"):
        parse(reply)


ANY = st.text(st.characters(), max_size=30)
FORMS = ["{a}", "list {a}", "read {a}", "search {a}", "test {a}", "edit {path} {n} {a}", "undo"]
FORMS += ["edit {path} {n}-{n}\n{a}\n{b}", "write {path}\n{a}", "write {path}{a}\n{b}", "test"]
FORMS += ["write {folder}/{a}\n{b}"]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(FORMS), ANY, ANY, st.integers(0, 12)), max_size=5))
def test_no_text_raises(text, replies):
    task = Task(text)
    places = {"path": task.path, "folder": task.path.rpartition("/")[0]}
    for reply in [*(form.format(a=a, b=b, n=n, **places) for form, a, b, n in replies), "submit"]:
        observation, reward, done, _, _ = text.step(reply)
        assert observation in text.observation_space
        assert 0 <= reward <= 1
        if done:
            break
