"""Changes in styles unlike the scripted agents', held to rules that each test sets."""

import itertools
import random
import re

import pytest

from clenvs.agents.scripted.codebase.hard.tickets import read_remark, read_ticket
from clenvs.domains.codebase.hard import review, wording
from clenvs.domains.codebase.hard.conventions import CONVENTIONS, RIVALS
from clenvs.domains.codebase.hard.marks import Usage, marks
from clenvs.domains.codebase.hard.project import project_of
from clenvs.domains.codebase.hard.tasks import task_of
from clenvs.domains.codebase.hard.verdicts import run_tests
from clenvs.domains.codebase.hard.workspace import Workspace

PROJECT = project_of(0, 0, "auto")
LAYOUT, NAMES = PROJECT.layout, PROJECT.layout.names
BUG, FEATURE = (
    next(key for key in itertools.count() if text in task_of(PROJECT, key).text)
    for text in ("a bug in", "equal parts")
)

REFUSALS = {
    "typed": "class Missing(way.NotFound): pass\n        raise Missing",
    "coded": f"raise way.{NAMES['coded']}(code='not_found', detail=str(id))",
    "abort": f"return way.{NAMES['abort']}('not_found')",
    "failure": f"return way.{NAMES['failure']}('not_found')",
    "plain": "return {'error': 'not_found'}",
}
HANDLER = """
import {errors} as way
from {helper} import {name} as show

def divide(context, id):
    matches = context.store.where("{table}", id=id)
    if not matches:
        {refusal}
    share, rest = divmod(matches[0]["{money}"], count := context.settings["{setting}"])
    parts = [share + rest, *[share] * (count - 1)][:: 1 if "{end}" == "first" else -1]
    return dict(parts=tuple(show(cents=part){text} for part in parts))
"""


def appended(workspace, path, text):
    workspace.write({path: f"{workspace.files.get(path, '')}\n{text}\n"})


def raised(workspace, path, name):
    source = re.sub(rf"(?m)^{name} = (\d+)", rf"{name}: int = 1\g<1>", workspace.files[path])
    workspace.write({path: source})


def fixed(*keys, key=BUG):
    workspace = Workspace(PROJECT, {}, key)
    ticket, path = workspace.task.ticket, workspace.task.path
    old, lines = workspace.files[path].split("\n"), PROJECT.sources[path].split("\n")
    row = next(n for n, pair in enumerate(zip(old, lines, strict=True)) if len(set(pair)) > 1)
    if "tag" in keys:
        row = max(n for n in range(row) if lines[n].startswith("def "))
        tag = f"import {LAYOUT.modules['tag']} as m"
        lines[row:row] = [f"@m.{NAMES['tag']}(\n    {ticket!r},\n)"]
        lines[1:1] = [tag]
    workspace.write({path: "\n".join([*lines, "# An ordinary comment.", ""])})
    if "comment" in keys:
        appended(workspace, path, f"#see {ticket.lower()}")
    for counter, where in {"revision": path, "build": LAYOUT.path("build")}.items():
        if counter in keys:
            raised(workspace, where, NAMES[counter])
    return logged(workspace, keys)


def added(errors, helper, *keys):
    workspace = Workspace(PROJECT, {}, FEATURE)
    terms = read_ticket(f"{workspace.task.text}\n").terms
    command, module = terms["command"], f"{PROJECT.world.package}.extras.division"
    code = HANDLER.format(
        **terms,
        errors=LAYOUT.modules.get(errors, "os"),
        refusal=REFUSALS[errors],
        helper=LAYOUT.modules[helper],
        name=NAMES[helper],
        text=".text()" * (helper == "wrapper"),
    )
    workspace.write({f"{PROJECT.package}extras/division.py": code})
    appended(
        workspace, LAYOUT.path("settings"), f"DEFAULTS['{terms['setting']}'] = {terms['default']}"
    )
    ours, decorator = f"from {module} import divide\n", NAMES["decorator"]
    registrations = {
        "decorator": (terms["path"], f"{ours}{decorator}({command!r})(divide)"),
        "exports": (terms["path"], f"{ours}{NAMES['exports']} |= {{{command!r}: divide}}"),
        "routes": (LAYOUT.path("routes"), f"{ours}{NAMES['routes']}[{command!r}] = divide"),
        "manifest": (LAYOUT.manifest, f"{command}={module}:divide"),
    }
    for key in registrations.keys() & keys:
        appended(workspace, *registrations[key])
    return logged(workspace, keys)


def logged(workspace, keys):
    for key in set(RIVALS["log"]) & set(keys):
        appended(workspace, NAMES[key], f"- Did it ({workspace.task.ticket})")
    return workspace


def judged(workspace, *keys):
    workspace.rules = {CONVENTIONS[key].rule: key for key in keys}
    workspace.submit()
    return wording.feedback(workspace)


@pytest.mark.parametrize("column", range(4))
def test_a_change_is_accepted_under_the_conventions_that_it_keeps_and_no_others(column):
    log, mark, registry, errors, helper = kept = [keys[column] for keys in RIVALS.values()]
    for workspace, own in [
        (fixed(log, mark), (log, mark)),
        (added(errors, helper, log, registry), (log, registry, errors, helper)),
    ]:
        assert judged(workspace, *kept) == "All tests pass. Reviewer: Looks good to me."
        assert workspace.reward == 1
        for key in own:
            rule = CONVENTIONS[key].rule
            for rival in set(RIVALS[rule]) - {key}:
                feedback = judged(workspace, *kept, rival)
                assert read_remark(feedback) == {rule: rival}
                assert "instead" in feedback
                assert workspace.reward == 0


def test_keeping_all_rivals_at_once_breaks_the_rule():
    for rule, workspace in [
        ("log", fixed(*RIVALS["log"], "tag")),
        ("mark", fixed(*RIVALS["mark"], "news")),
        ("registry", added("coded", "printer", "news", *RIVALS["registry"])),
    ]:
        for key in RIVALS[rule]:
            feedback = judged(workspace, "news", "tag", "coded", "printer", key)
            assert read_remark(feedback) == {rule: key}
            assert re.search("also has|as well", feedback)


def test_a_convention_that_is_missing_or_half_kept_is_told_as_such():
    plain = added("plain", "printer", "news", "routes")
    assert re.search("don't find|doesn't", judged(plain, "news", "routes", "abort", "printer"))
    nameless = fixed("comment")
    appended(nameless, NAMES["news"], "- Fixed something")
    assert re.search("part of the way|not quite", judged(nameless, "news", "comment"))


def test_remarks_get_round_to_every_broken_rule():
    keys = [key for key in range(16) if task_of(PROJECT, key).kind == "bug"]
    remarks = [judged(fixed(key=key), "news", "tag") for key in keys]
    assert {rule for remark in remarks for rule in read_remark(remark)} == {"log", "mark"}
    assert len(set(remarks)) > 4


def test_every_remark_states_one_convention():
    rng = random.Random(0)
    for (key, convention), _ in itertools.product(CONVENTIONS.items(), range(10)):
        usage = Usage(set(rng.sample(RIVALS[convention.rule], rng.randrange(5))), set())
        assert read_remark(review.remark(rng, key, usage, NAMES)) == {convention.rule: key}


def test_wrong_behaviour_is_told_as_such():
    workspace = added("coded", "printer", "news", "routes")
    path = f"{PROJECT.package}extras/division.py"
    storing = "matches[0]['name'] = 'changed'\n    return dict("
    workspace.edit(path, [{"old": "return dict(", "new": storing}])
    assert workspace.test("").passed
    command = workspace.task.hidden[0].case.command
    assert judged(workspace, "news", "routes", "coded", "printer") == (
        f"Hidden tests fail, so there was no review. The behaviour is wrong in `{command}`."
    )
    assert "No code was changed" in judged(logged(Workspace(PROJECT, {}, BUG), ["news"]))


def test_a_verdict_is_not_reused_for_tests_that_expect_something_else():
    test = task_of(PROJECT, BUG).hidden[0]
    verdicts = [run_tests(PROJECT, [each], {}) for each in (test, test._replace(answer={}))]
    assert [verdict.passed for verdict in verdicts] == [True, False]


def test_a_counter_may_be_raised_by_an_addition():
    before = f"{NAMES['revision']} = 3\nLIMIT = 1\n"
    after = f"{NAMES['revision']} = 3\n{NAMES['revision']} += 1\nLIMIT = 2\n"
    assert marks({"m.py": before}, {"m.py": after}, NAMES, "A-1234").kept == {"revision"}
