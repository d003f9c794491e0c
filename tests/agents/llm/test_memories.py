"""What each memory carries, as the requests show it."""

import re

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.agents.llm import Memory, Reply
from clenvs.agents.llm.embedding import hashed_words
from clenvs.core.config import registry
from clenvs.wrappers import StatelessReset
from tests.agents.llm import tasks
from tests.agents.llm.server import Answer
from tests.agents.llm.tasks import SECRETS, TEXT_AGENTS, diligent, evaluate, is_review, secrets_in
from tests.contract import keywords
from tests.toys import own_loop


def place_of(text):
    """The world and the instance that a prompt is about."""
    return tuple(map(int, re.findall(r"question-(\d+)-(\d+)", text)[-1]))


@pytest.mark.parametrize("agent", TEXT_AGENTS)
def test_memory_reaches_later_prompts_of_its_own_world_and_arm_only(agent, server):
    evaluate(agent, seeds=2, instances=3, **server.keywords)
    plays = [request.text for request in server.requests if not is_review(request.text)]
    stateful, stateless = plays[:9], plays[9:]
    assert len(stateless) == 9  # three instances, of one step in one world and two in the other
    for text in stateful:
        world, instance = place_of(text)
        assert secrets_in(text) == {(world, earlier) for earlier in range(instance)}
    for text in stateless:
        assert re.fullmatch(r"Say yes\.\n(question-\d-\d)-1 \?(\nyes\n\1-2 \?)?", text)

    reviews = [request.text for request in server.requests if is_review(request.text)]
    assert len(reviews) == (0 if agent == "llm-context" else 6)
    for text in reviews:
        world, instance = place_of(text)
        assert secrets_in(text) == {(world, k) for k in range(instance + 1)}


def echo(text):
    """A model whose action depends on its whole prompt."""
    return diligent(text) if is_review(text) else ("yes", "no")[sum(text.encode()) % 2]


@pytest.mark.parametrize("agent", TEXT_AGENTS)
def test_evaluation_equals_a_users_own_loop_and_no_memory_survives_restore(agent):
    result = evaluate(agent, seeds=4, instances=6, model=echo, concurrency=9)
    assert not np.array_equal(result.stateful, result.stateless)
    for arm, wipe in ((result.stateful, False), (result.stateless, True)):
        env = gym.make(SECRETS, schedule=[clenvs.Phase(0, 6)])
        own = clenvs.make_agent(agent, env, seed=3, model=echo)
        assert own_loop(StatelessReset(env, own) if wipe else env, own, 3) == arm[3].tolist()
    clenvs.check_agent(SECRETS, agent, instances=6, agent_kwargs={"model": echo})


@pytest.mark.parametrize("id", [id for id in registry.ENVS if re.match(r"CL/.*(Text|Hard)", id)])
def test_every_text_id_is_played_with_its_instructions(id):
    prompts = []
    env = gym.make(id, **keywords(id, schedule=[clenvs.Phase(0, 2)]))
    agent = clenvs.make_agent("llm-notepad", env, model=lambda text: prompts.append(text) or "?")
    own_loop(env, agent, seed=0)
    assert sum(map(is_review, prompts)) == 2
    instructions = env.reset(seed=0)[1]["instructions"]
    assert all(instructions in prompt for prompt in prompts)
    env.close()


def after(agent, *reviews, **keywords):
    """An agent that has played an instance for each of these replies to its reviews."""
    left = list(reviews)
    env = gym.make(SECRETS, schedule=[clenvs.Phase(0, len(reviews))])
    own = clenvs.make_agent(
        agent, env, model=lambda text: left.pop(0) if is_review(text) else "yes", **keywords
    )
    own_loop(env, own, seed=0)
    return own


def test_the_notepad_is_replaced_and_bounded_and_survives_a_bad_reply():
    assert after("llm-notepad", "one", "two").memory_text() == "two"
    assert after("llm-notepad", "x" * 99, notepad_characters=10).memory_text() == "x" * 10
    assert after("llm-notepad", "kept", "", Reply("No.", refused=True)).memory_text() == "kept"


def test_facts_are_added_updated_and_deleted():
    agent = after(
        "llm-memory",
        "SET price: in cents\n- **SET** Date Column: 12:30, epoch\n2. `SET gone: soon`",
        "Set aside the rest.\nSET PRICE: in dollars\nDELETE gone\nDELETE never",
        "NONE",
        Reply("SET whole: line\nSET half: a li", cut_off=True),
    )
    expected = "- Date Column: 12:30, epoch\n- PRICE: in dollars\n- whole: line"
    assert agent.memory_text() == expected
    assert "unreadable_updates" not in agent.charges


def test_a_full_store_drops_the_fact_that_was_written_longest_ago():
    agent = after("llm-memory", "SET a: 1\nSET b: 2", "SET a: 3\nSET c: 4", max_facts=2)
    assert agent.memory_text() == "- a: 3\n- c: 4"


def test_lessons_are_added_revised_and_dropped_by_their_old_numbers():
    edits = "Lesson 1 misled.\nDROP 1\nREVISE 2: 3 is enough\nADD: d\nADD c"
    assert after("llm-playbook", "ADD a\nADD b\nADD c", edits).memory_text() == (
        "1. c\n2. 3 is enough\n3. d"
    )
    assert after("llm-playbook", "add a\nadd b", max_lessons=1).memory_text() == "1. b"


@pytest.mark.parametrize("agent", ["llm-memory", "llm-playbook"])
def test_an_unreadable_update_is_counted_and_changes_nothing(agent):
    own = after(agent, "SET a: b\nADD a: b", "I enjoyed that.", "SET\nREVISE it")
    assert own.memory_text().endswith("a: b")
    assert own.charges["unreadable_updates"] == 2


def test_facts_are_retrieved_by_the_endpoints_embeddings(server):
    def script(request):
        if "input" in request.body:
            near = [text.startswith(("question", "near")) for text in request.body["input"]]
            rows = [{"index": i, "embedding": [1.0 * n, 1.0 - n]} for i, n in enumerate(near)]
            return Answer({"data": rows[::-1], "usage": {"prompt_tokens": 7}})
        return "SET near: 1\nSET far: 2\nSET off: 3" if is_review(request.text) else "yes"

    server.script = script
    result = evaluate("llm-memory", embedder="vectors", retrieved=1, **server.keywords)
    (recalled,) = [r.text for r in server.requests if "What you remember" in r.text]
    assert re.findall(r"- (\w+):", recalled) == ["near"]
    embeddings = [request for request in server.requests if request.body["model"] == "vectors"]
    assert result.cost.counts["embedded_tokens"] == 7 * len(embeddings) > 0


def test_hashed_words_put_texts_with_the_same_names_together():
    texts = ["the orders table is in cents", "customers were renamed", "What is the top order?"]
    *facts, question = (vector / np.linalg.norm(vector) for vector in hashed_words(texts))
    assert facts[0] @ question > facts[1] @ question + 0.2


class Feedback(Memory):
    seen = []  # noqa: RUF012 (a user's slip, which must not join the worlds)

    def recall(self, observation, model):
        return " ".join(self.seen)

    def update(self, transcript, model):
        self.seen.append(transcript.feedback)


@pytest.mark.parametrize("memory", [Feedback, Feedback()])
def test_a_users_memory_and_function_make_an_agent(memory):
    def model(text):
        assert {world for world, _ in secrets_in(text)} <= {place_of(text)[0]}
        return "yes" if secrets_in(text) else "no"

    result = evaluate("llm-custom", seeds=2, instances=4, model=model, memory=memory)
    assert result.gain.mean == 0.75
    assert (result.cost.tokens, result.cost.dollars) == (None, None)


def test_a_model_and_a_memory_can_be_named_on_the_command_line():
    names = {"model": f"py:{tasks.__name__}:diligent", "memory": f"{__name__}:Feedback"}
    assert evaluate("llm-custom", **names).reward.mean == 1


def test_what_reveal_tells_reaches_the_model():
    prompts = []
    env = {"schedule": [clenvs.Phase(0, 1), clenvs.Phase(5, 1)], "reveal": "concept"}
    evaluate(env=env, model=lambda text: prompts.append(text) or "yes")
    assert "just changed" not in prompts[0]
    assert "The world has just changed.\nThe world is in state 5.\nquestion-0-1" in prompts[1]
