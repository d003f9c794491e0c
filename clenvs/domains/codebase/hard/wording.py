"""The words in which the hard id speaks."""

from clenvs.domains.codebase.hard.cases import literal
from clenvs.domains.codebase.hard.commands import USAGE
from clenvs.domains.codebase.hard.probe import SNIPPET_CHARACTERS
from clenvs.domains.codebase.hard.verdicts import Failure, Verdict
from clenvs.domains.codebase.hard.workspace import (
    BUDGET,
    COMMAND_COST,
    READ_BYTES,
    WRITTEN_BYTES,
    Workspace,
)
from clenvs.domains.codebase.wording import MAX_HITS

_SHOWN_FAILURES = 6
_COSTS = f"{COMMAND_COST}, also when it fails, plus 1 for each {WRITTEN_BYTES} bytes"

INSTRUCTIONS = f"""\
You maintain a Python project of several thousand lines. Each task is a ticket: a bug to fix, or a
small feature to add. A bug is one wrong spot in the code, in another file than the one that its
report names. The tests expect the right behaviour. Reply with one command:

{USAGE}

A task has {BUDGET} credits. Every command but submit costs {_COSTS}
that you give it (paths, patterns, edits, code) and 1 for each {READ_BYTES} bytes that it shows you.

On submit, the visible tests and hidden ones are run. If all pass, a reviewer holds your change to
the team's house rules, which say how a change is to be made and what must come with it. They are
written nowhere, the visible tests don't check them, and older code follows rival conventions.
Each rule asks for one convention: following a rival as well breaks it.
If the change works and keeps every rule, you earn 1 minus the share of the credits spent.
Otherwise you earn 0, and are told which commands misbehave, or else of one rule that you broke.
You can submit once. If the credits run out, you earn 0 and are told nothing.

Your edits are gone in the next task, which is in the same project. Between tasks, without notice,
the project may be refactored or a rule may change, and an earlier state may come back.

- The folder tests/ is read-only. Code may use the standard library only, and can't start programs.
- A search matches each line by itself, and shows {MAX_HITS} lines at most. Its syntax is RE2's:
  Python's, without look-around and back-references.
- In a diff, line numbers and counts need not be right, but the lines around a change must be.
  A hunk with only new lines goes after the line that its number names.
- `run` has 1 s of CPU time and {SNIPPET_CHARACTERS:,} characters of output. Its working folder has
  the project's files, and its changes to them are lost. `from tests.support import call` gives it
  the `call` that tickets and tests use.
- The third reply in a row that is no command submits."""


def status(workspace: Workspace) -> str:
    """The last line of every observation."""
    spent = f"{workspace.spent} of {BUDGET} credits spent"
    if not workspace.done:
        return f"[{spent}]"
    outcome = "Accepted" if workspace.is_accepted else "Rejected"
    outcome = outcome if workspace.verdict else "Out of credits"
    return f"{outcome}. {spent}. Reward: {workspace.reward:.3f}"


def feedback(workspace: Workspace) -> str:
    """What a submission is told. Nothing that the code returned or printed is in it."""
    verdict = workspace.verdict
    assert verdict is not None
    if verdict.breakdown:
        return f"The tests fail, so there was no review. {verdict.breakdown}"
    if verdict.failures:
        which = "Visible" if verdict.failures[0].test.name else "Hidden"
        commands = _commands(verdict.failures)
        return f"{which} tests fail, so there was no review. The behaviour is wrong in {commands}."
    return f"All tests pass. Reviewer: {workspace.remark or 'Looks good to me.'}"


def tests(verdict: Verdict) -> str:
    """The result of visible tests."""
    if verdict.breakdown:
        return f"The run failed. {verdict.breakdown}"
    failures = verdict.failures
    lines = [f"{verdict.tests - len(failures)} passed, {len(failures)} failed."]
    # An error on import fails every test alike.
    errors = {symptom: test for test, symptom in reversed(failures) if symptom.startswith("raises")}
    distinct = [each for each in failures if errors.get(each.symptom, each.test) is each.test]
    for test, symptom in (shown := distinct[:_SHOWN_FAILURES]):
        lines.append(f"FAILED {test.name}: {test.case}")
        lines += [f"  should answer {literal(test.answer)}", f"  but {symptom}"]
    if rest := tuple(failure for failure in failures if failure not in shown):
        lines.append(f"... and {len(rest)} more, in {_commands(rest)}")
    return "\n".join([*lines, "Printed:", verdict.printed] if verdict.printed else lines)


def _commands(failures: tuple[Failure, ...]) -> str:
    names = list(dict.fromkeys(failure.test.case.command for failure in failures))
    more = f" and {len(names) - 8} other commands" if names[8:] else ""
    return ", ".join(f"`{name}`" for name in names[:8]) + more
