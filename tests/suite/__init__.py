"""What the tests of suites share."""

import subprocess
import sys
import time

import duckdb

#: A user's module. Its agent logs each instance that it finishes, and obeys files beside the log.
MINE = """
import os
import time
from pathlib import Path

import clenvs
from clenvs.core.env.text.domain import TextDomain
from tests.toys import Latest


class Logged(Latest):
    incidental = ("folder",)

    def __init__(self, observation_space, action_space, seed, folder):
        super().__init__(observation_space, action_space, seed)
        self.folder = Path(folder)

    def act(self, observation, info):
        self.charge(1, 0.5)
        gate = self.folder / f"wait-{info['instance']}"
        if gate.exists():
            (self.folder / str(os.getpid())).write_text(__file__)
            (self.folder / str(os.getpid())).replace(self.folder / f"waiting.{os.getpid()}")
            for _ in range(6000):
                if gate.exists():
                    time.sleep(0.01)
        if (self.folder / "die").exists():
            os._exit(9)
        return super().act(observation, info)

    def learn(self, step):
        super().learn(step)
        if step.done:
            with open(self.folder / "log", "a") as log:
                print(self.seed, step.info["instance"], file=log)


class Skilled(Latest):
    # It learns if it has the skill, and the environment variable UNSKILLED is not set.

    def __init__(self, observation_space, action_space, seed, skill=1, weights=None):
        super().__init__(observation_space, action_space, seed)
        self.skill = skill

    def learn(self, step):
        if self.skill and "UNSKILLED" not in os.environ:
            super().learn(step)
            self.log(door=float(os.environ.get("LOGGED", self.door)))


class Stuck(Latest):
    def __init__(self, observation_space, action_space, seed):
        time.sleep(600)


class OnGpu(Latest):
    def __init__(self, observation_space, action_space, seed, folder, device="auto"):
        super().__init__(observation_space, action_space, seed)
        if device == "auto":
            with open(Path(folder, "gpus"), "a") as log:
                print(os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], file=log)


class Fragile(Latest):
    def act(self, observation, info):
        return 1 // (3 - info["instance"])


class Password(TextDomain):
    instructions, default_reply, phase_length, window = "Guess the word.", "pass", 2, 1

    def __init__(self):
        super().__init__(max_moves=1)

    def make_concept(self, world, concept, rng):
        return {"word": f"<b>{rng.integers(100)}</b>"}

    def begin(self, parameters, rng):
        self.word = parameters["word"]
        return "</script><script>document.title = 'broken'</script> Password?"

    def respond(self, reply):
        return f"It was {self.word}", float(reply == self.word), True


class Parrot(clenvs.Agent):
    word = "\\ud800"

    def act(self, observation, info):
        return self.word

    def learn(self, step):
        self.word = step.next_observation.split()[-1]

    def memory_text(self):
        return f"I remember {self.word}"


clenvs.register("Toy/Password-v0", Password)
clenvs.register_agent("parrot", Parrot, "Toy/Password-v0")
"""


SHORT = '{ id = "doors", schedule = "short" }'


def skilled(more="skill = 1", label="mine"):
    return f'{{ name = "mine:Skilled", label = "{label}", {more} }}'


def logged(folder):
    return f'{{ name = "mine:Logged", label = "logged", folder = "{folder}" }}'


def rows(store, where="true", table="instances"):
    """A store's rows, read with no code of ours."""
    query = f"FROM read_parquet('{store}/{table}/**/*.parquet') WHERE {where} ORDER BY ALL"
    return duckdb.sql(query).fetchall()


def start(*argv):
    """The command line, as a process of its own."""
    command = [sys.executable, "-m", "clenvs", *map(str, argv)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.02)
