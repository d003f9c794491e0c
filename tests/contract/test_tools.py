"""Every text id declares its commands as tools, and takes a call of one as its action."""

import json

import gymnasium as gym
import pytest
from jsonschema import Draft202012Validator

import clenvs
from tests.contract import IDS, keywords


@pytest.fixture(scope="module", params=[id for id in IDS if "Text" in id or "Hard" in id])
def env(request):
    with gym.make(request.param, **keywords(request.param)) as env:
        yield env


def test_tools_have_valid_schemas(env):
    tools = env.unwrapped.tools()
    assert json.loads(json.dumps(tools)) == tools
    assert len({tool["name"] for tool in tools}) == len(tools) > 0
    for tool in tools:
        assert tool["description"]
        Draft202012Validator.check_schema(tool["parameters"])


def test_the_oracle_earns_the_same_with_tool_calls_and_with_long_reasoning(env):
    reader, replies, steps = env.unwrapped.lanes.domain.members[0].reader, [], []
    oracle = clenvs.make_agent("oracle", env, 3)
    (text, info), done = env.reset(seed=3), False
    while not done:
        replies.append(oracle.act(text, info))
        text, reward, done, _, info = env.step(replies[-1])
        steps.append((text, reward, done))
    assert "Not understood" not in repr(steps)
    calls = [reader.read(reply)._asdict() for reply in replies]
    schemas = {tool["name"]: tool["parameters"] for tool in env.unwrapped.tools()}
    for call in calls:
        Draft202012Validator(schemas[call["name"]]).validate(call["arguments"])
    reasoned = [f"<think>{'ANSWER 1? submit? ' * 2000}</think>\n{reply}" for reply in replies]
    for actions in (calls, list(map(json.dumps, calls)), reasoned):
        env.reset(seed=3)
        assert [env.step(action)[:3] for action in actions] == steps


def test_an_unknown_tool_is_refused_and_what_is_no_call_raises(env):
    env.reset(seed=3)
    text, reward, done, *_ = env.step({"name": "wish", "arguments": {}})
    assert (text.startswith("Not understood. There is no tool 'wish'"), reward, done) == (1, 0, 0)
    for action in ({"sql": "SELECT 1"}, {"name": object()}):
        with pytest.raises(ValueError, match="a string, or a tool call"):
            env.step(action)
