"""The audit, run on every shipped id with few worlds and, where it is slow, short phases."""

import pytest

import clenvs
from clenvs.core.config.registry import agents_for
from tests.contract import IDS, keywords

#: The ids whose reference agents are a numeric id's, behind a reader.
TRANSLATED = [f"CL/{name}Text-v0" for name in ("Poker", "Spectrum", "Sales", "Cohort")]
#: Enough worlds of these take minutes. Their own tests hold what their agents learn.
SLOW = ["CL/CodebaseHard-v0"]
#: For the other ids that have an oracle: their worlds, and the stretch of their default schedule.
SAMPLES = {
    "CL/Poker-v0": (96, 1),
    "CL/Spectrum-v0": (16, 1),
    "CL/Sales-v0": (32, 1),
    "CL/Cohort-v0": (32, 1),
    "CL/Forage-v0": (24, 0.4),
    "CL/Database-v0": (4, 0.5),
    "CL/Codebase-v0": (4, 0.5),
    "CL/DatabaseText-v0": (3, 0.5),
    "CL/DatabaseHard-v0": (2, 0.34),
    "CL/CodebaseText-v0": (8, 0.5),
}
#: So few worlds can't settle these checks, so only the sign of their estimates is held.
NOISY = {
    "CL/Poker-v0": ["stability"],
    "CL/Codebase-v0": ["learning_signal"],
    "CL/DatabaseText-v0": ["stability"],
    "CL/DatabaseHard-v0": ["shared_structure", "learning_signal", "plasticity", "stability"],
    "CL/CodebaseText-v0": ["learning_signal", "stability"],
}
#: The checks that fail with any number of worlds, as the domain's page says.
FAILING = {"CL/DatabaseText-v0": ["headroom"], "CL/CodebaseText-v0": ["headroom"]}
#: The agents that each check needs.
NEEDS = {
    "headroom": {"oracle", "heuristic", "adaptive"},
    "shared_structure": {"adaptive"},
    "learning_signal": {"adaptive"},
    "plasticity": {"adaptive", "stubborn"},
    "stability": {"adaptive", "forgetful"},
}
SHIPPED = [id for id in IDS if id.startswith("CL/")]


@pytest.mark.parametrize("id", TRANSLATED)
def test_a_text_id_is_audited_as_its_numeric_id_is(id):
    text, numbers = (
        clenvs.audit(each, seeds=2, env_kwargs={"stretch": 0.05}).checks
        for each in (id, id.replace("Text", ""))
    )
    found, expected = (
        [claim for name in NEEDS for claim in checks[name].claims] for checks in (text, numbers)
    )
    pairs = [pair for pair in zip(found, expected, strict=True) if not pair[0].skipped]
    assert len(pairs) == 7
    for ours, theirs in pairs:
        assert ours.estimate == (theirs.estimate and pytest.approx(theirs.estimate, 0.02, 0.002))


@pytest.mark.parametrize(
    "id", [id for id in SHIPPED if "oracle" in agents_for(id) and id not in TRANSLATED + SLOW]
)
@pytest.mark.slow
def test_a_domain_passes_each_check_that_it_has_the_agents_for(id):
    worlds, stretch = SAMPLES[id]
    checks = dict(clenvs.audit(id, seeds=worlds, env_kwargs={"stretch": stretch}).checks)
    expected = {name: needs <= set(agents_for(id)) or None for name, needs in NEEDS.items()}
    expected |= dict.fromkeys(FAILING.get(id, []), False)
    for name in NOISY.get(id, []):
        del expected[name]
        claims = checks.pop(name).claims
        assert min(claim.estimate.mean for claim in claims if not claim.skipped) > 0
    assert {name: check.passed for name, check in checks.items()} == expected


@pytest.mark.parametrize("id", [id for id in SHIPPED if "oracle" not in agents_for(id)])
def test_without_reference_agents_every_check_is_skipped_and_none_is_passed(id):
    found = clenvs.audit(id, seeds=2, env_kwargs=keywords(id))
    assert {name: check.passed for name, check in found.checks.items()} == dict.fromkeys(NEEDS)
    assert all("there is no agent" in check.deciding.skipped for check in found.checks.values())
