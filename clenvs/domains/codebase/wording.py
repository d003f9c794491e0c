"""The words in which the text id speaks."""

from clenvs.domains.codebase import writing
from clenvs.domains.codebase.project import Failure, Verdict, shown
from clenvs.domains.codebase.rules import BUDGET, Workspace
from clenvs.domains.codebase.world import VISIBLE_SAMPLES

#: A tool's output is cut here, so that the status line always fits.
MAX_OUTPUT = 12_000
MAX_HITS = 40

USAGE = """\
list [FOLDER]         the files and folders in a folder
read PATH             a file, with line numbers
search TEXT           the lines that hold a text, in any letter case
edit PATH N[-M]       replace line N, or lines N to M, by the lines that follow the command
edit PATH N CODE      replace line N by CODE, keeping its indentation
write PATH            replace or add a whole file, with the lines that follow the command
undo                  take back the latest edit
test [NAME]           run the visible tests, or those of one command or test file
submit                end the task"""

INSTRUCTIONS = f"""\
You maintain a Python project. Each task reports the symptom of one bug: find it and fix it.
Reply with one command:

{USAGE}

Every command but submit spends one of {BUDGET} steps, also when it fails. On submit, the visible
tests and more hidden ones are run. If all pass, you earn 1 minus the share of the steps spent;
otherwise, or if the steps run out, 0. The tests are read-only, and code may use the standard
library only. Your edits are gone in the next task, which is in the same project. The project may
be refactored between tasks without notice. The third reply in a row that is no command submits."""


def report(workspace: Workspace) -> str:
    """The bug report: a symptom, and not a place."""
    package = workspace.project.world.style.package
    return f"Bug report for {package}: {_failure(workspace, workspace.report)}."


def status(workspace: Workspace) -> str:
    """The last line of every observation."""
    spent = f"{workspace.used} of {BUDGET} steps spent"
    if workspace.verdict is not None:
        outcome = "All tests pass" if workspace.verdict.passed else "Not all tests pass"
        return f"Submitted. {outcome}. {spent}. Reward: {workspace.reward:.3f}"
    return f"Out of steps. {spent}. Reward: 0.000" if workspace.done else f"[{spent}]"


def numbered(path: str, source: str) -> str:
    """A file with its line numbers."""
    lines = source.removesuffix("\n").split("\n")
    return "\n".join([f"{path}:", *(f"{n:3}| {line}" for n, line in enumerate(lines, 1))])


def hits(found: list[tuple[str, int, str]]) -> str:
    """The result of a search."""
    lines = [f"{path}:{number}: {line.strip()[:200]}" for path, number, line in found[:MAX_HITS]]
    if len(found) > MAX_HITS:
        lines.append(f"... and {len(found) - MAX_HITS} more")
    return "\n".join(lines) or "Nothing found."


def tests(workspace: Workspace, verdict: Verdict, commands: int) -> str:
    """The result of the visible tests of that many commands."""
    if verdict.breakdown:
        return f"The run failed: the code {verdict.breakdown}."
    world, failed = workspace.project.world, len(verdict.failures)
    lines = [f"{commands * VISIBLE_SAMPLES - failed} passed, {failed} failed."]
    firsts = {failure.command: failure for failure in reversed(verdict.failures)}
    for command, failure in sorted(firsts.items()):
        place = f" (at {failure.place})" if failure.place else ""
        path = writing.test_path(world, world.commands[command])
        lines.append(f"FAILED {path}: {_failure(workspace, failure)}{place}")
    return "\n".join([*lines, "Printed:", verdict.printed] if verdict.printed else lines)


def _failure(workspace: Workspace, failure: Failure) -> str:
    project = workspace.project
    call = writing.call_of(project.world, project.world.commands[failure.command], failure.sample)
    expected = project.expected[failure.command][failure.sample]
    return f"{call} should return {shown(expected)}, but {failure.symptom}"
