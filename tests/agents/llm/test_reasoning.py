"""Reasoning is never played or remembered, and transcripts get it with the other asides."""

import gymnasium as gym
import pytest

import clenvs
from clenvs.agents.llm import Memory
from clenvs.agents.llm.metered import ASIDE_CHARACTERS
from tests.agents.llm.server import calling, completion
from tests.agents.llm.tasks import SECRETS, VAULT, diligent, evaluate, is_review
from tests.toys import own_loop

KEY = "sk-a-key-that-must-stay-secret"


def after(instances, agent="llm-notepad", env=None, **keywords):
    """An agent that has played some instances, and its rewards."""
    env = gym.make(SECRETS, schedule=[clenvs.Phase(0, instances)], **(env or {}))
    agent = clenvs.make_agent(agent, env, **keywords)
    rewards = own_loop(env, agent, seed=0)
    agent.close()
    return agent, rewards


@pytest.mark.parametrize(
    "answer",
    [
        completion("<thinking>no</thinking>yes"),
        completion("[THINK]no[/THINK] yes"),
        completion("no\n</think>\nyes"),
        completion("yes", reasoning_content="no"),
        completion("yes", reasoning="no", reasoning_details=[{"text": "no"}]),
        completion("yes", reasoning_details=[{"summary": "no"}]),
        completion([{"type": "thinking", "thinking": "no"}, {"type": "text", "text": "yes"}]),
        completion("no</think>yes", "length"),
        completion("yes", "length", reasoning="no"),
    ],
)
def test_reasoning_goes_to_the_transcript_and_not_to_the_id(answer, server):
    server.first = [answer]
    agent, rewards = after(1, "llm-context", **server.keywords)
    assert rewards == [1]
    assert agent.pop_asides() == [("system", "Say yes."), ("reasoning", "no")]
    assert agent.pop_asides() == []


def test_a_cut_off_text_may_be_a_thought_unless_the_user_says_otherwise(server):
    script = ["yes", "notes", completion("yes", "length"), completion("a\nb\nc", "length")]
    server.first = list(script)
    agent, rewards = after(2, **server.keywords)
    assert (rewards, agent.memory_text()) == ([1, 0], "notes")
    assert ("reasoning", "yes") in agent.pop_asides()
    server.first = list(script)
    agent, rewards = after(2, keep_cut_off=True, **server.keywords)
    assert (rewards, agent.memory_text()) == ([1, 1], "a\nb")


@pytest.mark.parametrize("wanted", ["a <reflection>", "in XML tags named reflection"])
def test_a_tag_that_a_memory_asks_for_is_left_to_it(wanted):
    class Reflective(Memory):
        def recall(self, observation, model):
            return ""

        def update(self, transcript, model):
            self.text = model(f"Think in <think> tags, and then write {wanted}.")

    reply = "<think>a</think><thinking>b</thinking><reflection>c</reflection>"
    agent, _ = after(1, "llm-custom", memory=Reflective, model=lambda text: reply)
    assert agent.batch.memories[0].text == "<reflection>c</reflection>"


def test_asides_have_the_system_prompt_and_each_update_but_never_the_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.first = ["yes", "first notes", "yes", completion("second notes", reasoning=f"hm {KEY}")]
    agent, _ = after(2, env={"padding": 3000}, **server.keywords)
    system, update = agent.pop_asides()
    assert system == ("system", server.requests[2].body["messages"][0]["content"])
    assert system.text.endswith("first notes")
    assert update.kind == "update"
    assert update.text.startswith(f"Prompt:\n{server.requests[3].text[:1000]}")
    assert update.text.endswith("\n\nReasoning:\nhm [key]\n\nAnswer:\nsecond notes")
    assert len(update.text) < ASIDE_CHARACTERS + 100 < len(server.requests[3].text)


def test_the_system_prompt_is_given_again_only_once_a_trim_has_changed_it(server):
    server.script = lambda request: calling(("look", "{}"), content="I wonder.")
    env = gym.make(VAULT, padding=20)
    agent = clenvs.make_agent(
        "llm-notepad", env, tools=True, max_prompt_characters=1000, **server.keywords
    )
    agent.batch.memories[0].text = "note " * 130
    (observation, info), kinds = env.reset(seed=0), []
    for _ in range(3):
        observation, *_, info = env.step(agent.act(observation, info))
        asides = agent.pop_asides()
        kinds.append([aside.kind for aside in asides])
    assert kinds == [["system", "reasoning"], ["reasoning"], ["system", "reasoning"]]
    assert asides[0].text == server.requests[-1].body["messages"][0]["content"]
    agent.close()


def test_asides_are_not_memory_and_do_not_pile_up():
    agent, _ = after(1, model=diligent)
    assert "Prompt:" not in repr(agent.snapshot())
    agent.batch.rekey(1)
    assert agent.pop_asides() == []


def test_template_options_go_to_an_endpoint_too(server):
    evaluate(instances=1, chat_template_kwargs={"enable_thinking": False}, **server.keywords)
    assert server.requests[0].body["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize("thought", ["Hmm,\nso", "Not <reasoning>this</reasoning> hmm,\nso"])
def test_updates_that_are_all_cut_off_mark_the_results(thought, server):
    server.script = lambda request: (
        completion(thought, "length") if is_review(request.text) else "yes"
    )
    with pytest.warns(clenvs.ReplyWarning, match="no usable answer to most updates"):
        result = evaluate("llm-notepad", **server.keywords)
    assert result.cost.counts["lost_updates"] == 2
    assert not any("hmm" in request.text.lower() for request in server.requests)
