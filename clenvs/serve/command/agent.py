"""The agent whose moves are a program's, and whose memory is that program's home."""

import os
import reprlib
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gymnasium import Space

from clenvs.core.agent.base import Agent, Aside, Step
from clenvs.core.agent.place import place_of
from clenvs.core.batches import Info
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, RunStoppedError
from clenvs.serve.command.home import Home
from clenvs.serve.command.visit import Visit
from clenvs.serve.seat import BEGIN, ONLY_CALLS, UNKNOWN_COSTS
from clenvs.serve.server import NAME, commands_of

PROMPT = f"""\
You play one instance of a series, through the tools of the MCP server "{NAME}". Earn as much \
reward as you can, in this instance and in later ones.

Your working directory is your only memory. First read any notes that are there. Then call \
{BEGIN}, and make each move by calling a tool, until the instance is done. Last, write what would \
help in later instances into NOTES.md there, and exit. The world may change without notice.

{{instructions}}

{ONLY_CALLS}"""
_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh", ".rb", ".jar")


class _Running:
    """The visit under way, and what a transcript has yet to ask for."""

    def __init__(self) -> None:
        self.visit: Visit | None = None
        self.asides: list[Aside] = []
        self.instance: int | None = None
        #: Whether the program ended before the instance did.
        self.is_abandoned = False


class CommandAgent(Agent):
    """Runs ``command`` once for each instance. ``docs/mcp.md`` explains the keywords."""

    not_memory = ("argv", "commands", "home", "prompt", "running", "timeout")
    # A run that the limit stopped must be able to go on. Rows that it cut short get a finding.
    incidental = ("timeout",)
    # A program's time would run on while another world's is waited for.
    max_worlds = 1
    check_memory = False
    needs_last_step = True

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seed: int = 0,
        *,
        command: str | Sequence[str] | None = None,
        timeout: float = 600.0,
        prompt: str = PROMPT,
        home: str | os.PathLike[str] | None = None,
        pass_env: str | Sequence[str] = (),
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        self.commands = commands_of(observation_space, action_space)
        self.argv, self.timeout = _argv(command), checks.positive("timeout", timeout)
        if not isinstance(prompt, str):
            raise ConfigError(f"prompt must be text, not {reprlib.repr(prompt)}")
        names = pass_env.replace(",", " ").split() if isinstance(pass_env, str) else pass_env
        self.prompt, self.home = prompt, Home(home, _words("pass_env", names))
        self.running = _Running()
        #: Whether this lifetime has begun. To restore a snapshot from before that is a wipe.
        self.has_played = False
        if script := next((name for name in self._left_behind() if name.endswith(_SCRIPTS)), None):
            raise ConfigError(
                f"command runs in the agent's own folder, so give {script} by its full path: "
                f"{os.path.abspath(script)}"
            )

    @classmethod
    def files_by_keyword(cls, keywords: Mapping[str, Any]) -> dict[str, list[Path]]:
        command = keywords.get("command") or ()
        words = shlex.split(command) if isinstance(command, str) else command
        scripts = [Path(word) for word in words if word.endswith(_SCRIPTS)]
        return {"command": [script for script in scripts if script.is_file()]}

    def act(self, observation: str, info: Info) -> str:
        visit = self.running.visit
        if visit is None or "instructions" in info:
            visit = self._start(observation, info)
        if (move := visit.seat.take()) is None:
            self._require_working(visit)
            self.running.is_abandoned = True
            self.charge(empty_replies=1)
        return move or ""

    def learn(self, step: Step) -> None:
        if visit := self.running.visit:
            visit.seat.answer(step.next_observation, float(step.reward), bool(step.done))
            if step.done:
                self._finish(visit)

    def pop_asides(self) -> list[Aside]:
        asides, self.running.asides = self.running.asides, []
        return asides

    def memory_text(self) -> str:
        return self.home.notes(self.folder)

    def snapshot(self) -> Any:
        self.folder.mkdir(exist_ok=True)  # so that the wipe is left to `restore`, below
        return super().snapshot()

    def restore(self, state: Any) -> None:
        self.close()  # or the program would write into the wiped folder
        if not state.get("has_played"):  # a detached child may yet write to the old path
            place_of(self).release()
        super().restore(state)

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self.has_played = False

    def rekey(self, label: int) -> None:
        super().rekey(label)
        self.close()

    def close(self) -> None:
        if visit := self.running.visit:
            visit.close()
            visit.program.pop_output(str)
        self.running = _Running()

    def _start(self, observation: str, info: Info) -> Visit:
        self.close()
        running, self.has_played = self.running, True
        running.instance = info.get("instance")
        prompt = self.prompt.replace("{instructions}", info.get("instructions") or "").strip()
        told = {"prompt": prompt}
        if any("{namespace}" in arg for arg in self.argv):
            told["namespace"] = self.namespace
        running.visit = Visit(self.argv, told, self.commands, self.folder, self.home, self.timeout)
        running.visit.seat.open(observation, info)
        running.asides = [Aside("system", prompt)]
        self.charge(**UNKNOWN_COSTS, calls=1)  # a call has the job save a checkpoint
        return running.visit

    def _finish(self, visit: Visit) -> None:
        """Wait while the program writes its notes."""
        running = self.running
        visit.seat.finish()
        status, timed_out = visit.program.wait(), visit.program.timed_out
        visit.close()
        running.visit = None
        ending = f"\n[{self._ending(visit)}]" if status or timed_out else ""
        output = visit.program.pop_output(self.home.hide) + ending
        running.asides.append(Aside("output", output.strip()))
        self.charge(timeouts=timed_out, crashes=bool(status) and not timed_out)
        self.charge(failed_instances=bool(ending) or running.is_abandoned)

    def _require_working(self, visit: Visit) -> None:
        """Stop the run if a program that has ended never got to play. That is no score."""
        seat, program, instance = visit.seat, visit.program, self.running.instance
        if seat.was_called:
            return
        visit.close()
        self.running = _Running()
        said = " ".join(program.pop_output(self.home.hide).split())[-500:] or "nothing"
        missed = "calling a tool" if seat.was_reached else "connecting to the server"
        advice = (
            f"Nothing is scored for instance {instance}. If that recurs, "
            f"{'raise timeout' if program.timed_out else 'mend the program'}, or have it call "
            f"{BEGIN} first, after which a failure is scored"
        )
        file = next((name for name in self._left_behind() if name in said), None)
        if file and not seat.was_reached:
            advice = f"It runs in its own folder: if {file} is not a memory, give its full path"
        raise RunStoppedError(
            f"{os.path.basename(self.argv[0])} {self._ending(visit)} without {missed}, and said: "
            f"{said.rstrip('.')}. {advice}"
        )

    def _left_behind(self) -> list[str]:
        """The arguments that name a file in our working directory, which is not the program's."""
        relative = (arg for arg in self.argv[1:] if not os.path.isabs(arg))
        return [arg for arg in relative if os.path.isfile(arg) and not self.home.lends(arg)]

    def _ending(self, visit: Visit) -> str:
        if visit.program.timed_out:
            return f"reached the time limit of {self.timeout:g} s"
        return f"ended with status {visit.program.wait()}"


def _argv(command: Any) -> list[str]:
    """A command line's words, with the program's full path: it is run in another folder."""
    if os.name != "posix":
        raise ConfigError("the command agent needs Linux or macOS")
    try:
        argv = _words(
            "command", shlex.split(command) if isinstance(command, str) else command or ()
        )
    except ValueError as error:
        raise ConfigError(f"can't read command: {error}") from None
    if not argv:
        raise ConfigError("give command: a command line, such as 'my-agent --mcp {url} {prompt}'")
    if not (program := shutil.which(os.path.expanduser(argv[0]))):
        raise ConfigError(f"command: there is no program {argv[0]!r} that can be run")
    return [os.path.abspath(program), *argv[1:]]


def _words(name: str, value: Any) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(each, str) for each in value):
        raise ConfigError(f"{name} must be text, or a list of texts")
    return list(value)
