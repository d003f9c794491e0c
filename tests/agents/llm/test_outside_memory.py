"""A memory system that keeps its facts where the wipe can't reach them is noticed, for free."""

import pytest

import clenvs
from clenvs.agents.llm import Memory
from tests.agents.llm.tasks import COLOURS_ID

pytestmark = pytest.mark.filterwarnings("error::clenvs.MemoryWarning")


class Notes(Memory):
    notes = ""

    def recall(self, observation, model):
        model.embed([observation])
        return model(f"Sum up: {self.notes}")

    def update(self, transcript, model):
        self.notes += transcript.feedback


def evaluate(memory):
    """The result, and how often the model and the embedder were called."""
    calls = []
    keywords = {
        "memory": memory,
        "model": lambda prompt: calls.append(prompt) or "red",
        "embedder": lambda texts: calls.append(texts) or [[1.0]],
    }
    schedule = [clenvs.Phase(0, 3), clenvs.Phase(1, 3)]
    options = {"env_kwargs": {"schedule": schedule}, "agent_kwargs": keywords}
    return clenvs.evaluate(COLOURS_ID, "llm-custom", 2, **options), len(calls)


def test_a_file_is_noticed_without_a_call(tmp_path):
    file = tmp_path / "notes"
    file.touch()

    class InAFile(Notes):
        notes = property(lambda self: file.read_text(), lambda self, text: file.write_text(text))

    with pytest.warns(clenvs.MemoryWarning, match="still recalls what it learned"):
        result, calls = evaluate(InAFile)
    assert result.warnings
    assert calls == 2 * 2 * 6 * 3  # arms, worlds, instances, and the calls of each

    InAFile.check_memory = False
    assert not evaluate(InAFile)[0].warnings


def test_a_memory_in_attributes_is_not_marked():
    assert evaluate(Notes)[0].warnings == ()
