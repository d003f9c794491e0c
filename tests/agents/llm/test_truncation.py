"""A server that cuts prompts in silence, in each of the ways that Ollama has."""

import pytest

import clenvs
from clenvs.agents.llm.model import Message
from clenvs.agents.llm.truncation import TruncationCheck
from tests.agents.llm.server import completion
from tests.agents.llm.tasks import evaluate

WINDOW = 2048


def capped(counts):
    return min(sum(counts), WINDOW)


def halved(counts):
    return sum(counts) if sum(counts) <= WINDOW else WINDOW // 2 + 2


def without_old_turns(counts):
    return sum(counts) if sum(counts) <= WINDOW else without_old_turns([counts[0], *counts[2:]])


def play(server, read, agent="llm-context", steps=1, instances=20, **keywords):
    """Each observation has 200 words, and the server takes a word as a token."""

    def script(request):
        counts = [len(message["content"].split()) for message in request.body["messages"]]
        return completion("yes", usage={"prompt_tokens": read(counts), "completion_tokens": 1})

    server.script, env = script, {"steps": steps, "padding": 200}
    return evaluate(agent, [1], instances, env, concurrency=1, **server.keywords, **keywords)


@pytest.mark.parametrize(
    ("read", "steps"), [(capped, 1), (halved, 1), (halved, 20), (without_old_turns, 20)]
)
def test_a_count_that_stops_growing_marks_the_results(read, steps, server):
    with (
        pytest.warns(UserWarning, match=r"cut prompts in silence.*OLLAMA_CONTEXT_LENGTH"),
        pytest.warns(clenvs.ReplyWarning, match="only a part of some prompts"),
    ):
        result = play(server, read, steps=steps, instances=20 // steps)
    long = sum(len(request.text.split()) > 1.3 * WINDOW for request in server.requests)
    assert result.total_cost.counts["truncated_prompts"] >= long > 0
    assert result.warnings


@pytest.mark.parametrize("agent", ["llm-context", "llm-notepad"])
def test_a_server_that_reads_everything_is_not_suspected(agent, server):
    assert play(server, sum, agent, steps=8, instances=3).cost.tokens > 10 * WINDOW


def test_unrelated_prompts_that_all_come_to_a_windows_size_are_noticed():
    prompts = [[Message("user", f"{word} " * 2000)] for word in ("a", "bb", "ccc", "dddd")]
    for tokens, expected in ((4096, [False, False, False, True]), (4000, [False] * 4)):
        check = TruncationCheck()
        assert [check.is_truncated(prompt, tokens) for prompt in prompts] == expected
