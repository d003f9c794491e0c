"""Numbers change only with a revision."""

import itertools

import pytest

from tests.contract import IDS
from tests.contract.fingerprint import (
    agent_fingerprint,
    differences,
    fingerprint,
    pinned,
    play_fingerprint,
    scripted,
)

ADVICE = "raise the revision, and run python -m tests.contract.fingerprint {}"


def test_the_domain(id):
    assert not differences(pinned(id), fingerprint(id)), ADVICE.format(id)


@pytest.mark.parametrize("id", [id for id in IDS if "Text" in id or "Hard" in id])
def test_real_play_in_text(id):
    was = pinned(id, "play")
    assert not differences(was, play_fingerprint(id, was["replies"])), ADVICE.format(id)
    assert was["not_understood"] == 0
    assert sum(was["rewards"]) > sum(pinned(id)["rewards"]), "it beats the default reply"


@pytest.mark.parametrize(("id", "name"), [(id, name) for id in IDS for name in scripted(id)])
def test_a_scripted_agent(id, name):
    was = pinned(id, "agents").get(name, {})
    assert not differences(was, agent_fingerprint(id, name)), ADVICE.format(id)


def test_no_agent_could_pass_for_another(id):
    agents = pinned(id, "agents")
    assert list(agents) == scripted(id)
    for first, second in itertools.combinations(agents, 2):
        assert {"rewards", "steps"} & set(differences(agents[first], agents[second])), (
            first,
            second,
        )
