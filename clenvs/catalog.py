"""The ids and agents that come with clenvs. They are named by strings, so nothing is imported."""

import pettingzoo

from clenvs.core.registry import register, register_agent

REFERENCE_AGENTS = {
    "random": "uniform over legal actions",
    "heuristic": "the best play with no memory",
    "adaptive": "learns a model, notices drift and recalls a returning concept",
    "stubborn": "adaptive, with its drift handling off",
    "forgetful": "adaptive, remembering only the last few instances",
    "oracle": "told the concept's hidden parameters (privileged)",
}


def register_all() -> None:
    """Register every id and agent."""
    register_agent("random", "clenvs.agents.random:Random", summary=REFERENCE_AGENTS["random"])
    _task_domain("Poker", "heads-up no-limit hold'em against opponents with leaks")
    pettingzoo.register("aec", "CL/Poker-v0", "clenvs.domains.poker.aec:PokerAEC")
    _task_domain("Spectrum", "blind spectrum monitoring: map a band's resident transmitters")
    pettingzoo.register(
        "parallel", "CL/Spectrum-v0", "clenvs.domains.spectrum.parallel:ParallelSpectrum"
    )
    _task_domain("Sales", "sales prediction: forecast a retail chain five weeks ahead")


def _task_domain(name: str, summary: str, text_agents: tuple[str, ...] = ()) -> None:
    """Register a task domain's numeric id and text id, each with its reference agents.

    Every text id has ``random``, ``heuristic`` and ``oracle``; ``text_agents`` are any more.
    """
    folder = name.lower()
    numeric, text = f"CL/{name}-v0", f"CL/{name}Text-v0"
    register(numeric, f"clenvs.domains.{folder}.domain:{name}", summary)
    register(text, f"clenvs.domains.{folder}.text:{name}Text", f"{numeric}, in text")
    for agent, about in REFERENCE_AGENTS.items():
        if agent != "random":
            entry = f"clenvs.agents.{folder}.reference:{agent.title()}"
            register_agent(agent, entry, numeric, about)
        if agent in ("random", "heuristic", "oracle", *text_agents):
            register_agent(agent, f"clenvs.agents.{folder}.text:{agent.title()}", text, about)
