"""The one table of released names that now lead elsewhere, and what makes them go on working.

Programs import the old paths, and pickles name them, so a row is never removed. The package itself
uses none of them.
"""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

#: From the released name to today's, both within ``clenvs``. A package takes its modules along.
MOVED = {
    # Modules and packages.
    "agents.devices": "core.kernels.devices",
    "agents.online.heads": "agents.neural.heads",
    "agents.online.inputs": "agents.neural.inputs",
    "agents.online.networks": "agents.neural.networks",
    "agents.remedies": "agents.neural.remedies",
    "agents.rl.dense": "agents.rl.sb3.dense",
    "agents.rl.dqn": "agents.rl.sb3.dqn",
    "agents.rl.ewc": "agents.rl.sb3.ewc",
    "agents.rl.experience": "agents.rl.sb3.experience",
    "agents.rl.fitting": "agents.rl.sb3.fitting",
    "agents.rl.learner": "agents.rl.sb3.learner",
    "agents.rl.packnet": "agents.rl.sb3.packnet",
    "agents.rl.per_concept": "agents.rl.sb3.per_concept",
    "agents.rl.ppo": "agents.rl.sb3.ppo",
    "agents.rl.progressive": "agents.rl.sb3.progressive",
    "agents.rl.replay": "agents.rl.sb3.replay",
    "agents.rl.sb3_agent": "agents.rl.sb3.agent",
    "agents.rl.seeding": "agents.rl.sb3.seeding",
    "agents.rl.sharing": "agents.neural.sharing",
    "agents.structure": "agents.neural.structure",
    "agents.weight_files": "agents.neural.weight_files",
    "core.account": "core.agent.account",
    "core.actions": "core.env.actions",
    "core.agent_adapters": "core.agent.adapters",
    "core.agent_factory": "core.agent.factory",
    "core.binomial": "core.agent.certificate",
    "core.checks": "core.config.checks",
    "core.clock": "core.env.clock",
    "core.compiled_domain": "core.env.compiled_domain",
    "core.domain": "core.env.domain",
    "core.draw": "core.kernels.draw",
    "core.errors": "core.config.errors",
    "core.files": "core.config.files",
    "core.jit": "core.kernels.jit",
    "core.lane_random": "core.kernels.lane_random",
    "core.lanes": "core.env.lanes",
    "core.lettering": "core.env.text.lettering",
    "core.lifted_domain": "core.env.lifted_domain",
    "core.loading": "core.config.loading",
    "core.memory": "core.agent.memory",
    "core.registry": "core.config.registry",
    "core.schedule": "core.env.schedule",
    "core.text_domain": "core.env.text.domain",
    "core.text_space": "core.env.text.space",
    "core.threads": "core.kernels.threads",
    "core.vector": "core.env.vector",
    "domains.canvas": "domains.parts.canvas",
    "domains.one_step": "domains.parts.one_step",
    "domains.one_step.chart": "domains.parts.chart",
    "domains.sql": "domains.parts.sql",
    "evaluation.agent_check": "evaluation.audit.agent_check",
    "evaluation.arena": "evaluation.play.arena",
    "evaluation.arm": "evaluation.play.arm_run",
    "evaluation.carg": "evaluation.certificates.carg",
    "evaluation.carg_plot": "evaluation.certificates.plot",
    "evaluation.comparison": "evaluation.stats.comparison",
    "evaluation.cost": "evaluation.stats.cost",
    "evaluation.curves": "evaluation.stats.curves",
    "evaluation.intervals": "evaluation.stats.intervals",
    "evaluation.metrics": "evaluation.stats.metrics",
    "evaluation.player": "evaluation.play.player",
    "evaluation.plots": "evaluation.stats.plots",
    "evaluation.probes": "evaluation.play.probes",
    "evaluation.progress": "evaluation.play.progress",
    "evaluation.result": "evaluation.stats.result",
    "evaluation.sb3": "callbacks.sb3",
    "evaluation.setting": "evaluation.play.env_config",
    # Names that were renamed, or that did not go where their module went.
    "agents.online.networks:Gains": "agents.neural.optimisers:Gains",
    "agents.online.networks:POWER_SPAN": "agents.neural.optimisers:POWER_SPAN",
    "agents.online.networks:TINY": "agents.neural.optimisers:TINY",
    "agents.online.networks:descend": "agents.neural.optimisers:descend",
    "agents.online.networks:gains": "agents.neural.optimisers:gains",
    "agents.online.networks:move_context": "agents.neural.optimisers:move_context",
    "agents.online.networks:spread": "agents.neural.optimisers:spread",
    "core.agent:Agent": "core.agent.base:Agent",
    "core.agent:BatchAgent": "core.agent.base:BatchAgent",
    "core.agent:Step": "core.agent.base:Step",
    "core.agent_factory:_SelfTold": "core.agent.making:_SelfTold",
    "core.agent_factory:make_agent": "core.agent.making:make_agent",
    "core.batches:Transition": "core.batches:StepResult",
    "core.clock:CURSOR": "core.kernels.cursor:CURSOR",
    "core.clock:RESEEDS_BEFORE_WARNING": "core.env.reseeding:RESEEDS_BEFORE_WARNING",
    "core.clock:WARMUP": "core.kernels.cursor:WARMUP",
    "core.clock:count_step": "core.kernels.cursor:count_step",
    "core.clock:move_on": "core.kernels.cursor:move_on",
    "core.domain:BatchDomain": "core.env.batch_domain:BatchDomain",
    "core.domain:Traits": "core.env.domain:DomainBase",
    "core.env:Env": "core.env.single:Env",
    "core.files:read_settings": "core.config.files:read_file",
    "domains.games.hosted:DEFAULT_MAX_STEPS": "domains.games.members:DEFAULT_MAX_STEPS",
    "domains.games.hosted:drawn": "domains.games.members:drawn",
    "domains.games.hosted:made": "domains.games.members:made",
    "domains.sql.guards:refused_names": "domains.parts.sql.names:refused_names",
    "evaluation.arena:Transition": "evaluation.play.arena:ScoredStep",
    "evaluation.arm:Arm": "evaluation.stats.arm:Arm",
    "evaluation.audit:Audit": "evaluation.audit.findings:Audit",
    "evaluation.audit:CARRY_OVER": "evaluation.audit.checks:CARRY_OVER",
    "evaluation.audit:Check": "evaluation.audit.findings:Check",
    "evaluation.audit:Claim": "evaluation.audit.findings:Claim",
    "evaluation.audit:HEADROOM": "evaluation.audit.checks:HEADROOM",
    "evaluation.audit:audit": "evaluation.audit.checks:audit",
    "evaluation.certificates:Claim": "evaluation.certificates.examination:Claim",
    "evaluation.certificates:DEFAULT_IMAGES": "evaluation.certificates.examiner:DEFAULT_IMAGES",
    "evaluation.certificates:DEFAULT_SEEDS": "evaluation.certificates.examiner:DEFAULT_SEEDS",
    "evaluation.certificates:DEFAULT_TOLERANCE": (
        "evaluation.certificates.examination:DEFAULT_TOLERANCE"
    ),
    "evaluation.certificates:Examination": "evaluation.certificates.examination:Examination",
    "evaluation.certificates:Examiner": "evaluation.certificates.examiner:Examiner",
    "evaluation.certificates:Lifetime": "evaluation.certificates.examination:Lifetime",
    "evaluation.certificates:examine": "evaluation.certificates.examiner:examine",
    "evaluation.evaluate:score": "evaluation.scoring.score:score",
    "evaluation.setting:Setting": "evaluation.play.env_config:EnvConfig",
    "evaluation.setting:Terms": "evaluation.stats.terms:Terms",
    "suite.engines:cores": "core.config.limits:cores",
    "suite.report.formats:FIGURES": "suite.report.formats:METRICS",
    "wrappers.features:squashed": "wrappers.features:symlog",
    # Attributes, by the name that their class has today.
    "Entry.figures": "Entry.metrics",
    "EnvConfig.traits": "EnvConfig.prototype",
    "Recap.done": "Recap.encode_action",
    "Recap.seen": "Recap.encode_observation",
    "Store.keep": "Store.save_checkpoint",
    "Store.kept": "Store.checkpoint",
    "Summary._actions": "Summary._action_sum",
    "Summary._rewards": "Summary._reward_sum",
    "Summary.done": "Summary.encode_action",
    "Summary.seen": "Summary.encode_observation",
}

_PREFIX = "clenvs."


def install() -> None:
    """Let the old modules be imported."""
    # First, or a folder that an old checkout left behind would be taken for a package.
    sys.meta_path.insert(0, _Finder())


def forwarding(module: str) -> Callable[[str], Any]:
    """The ``__getattr__`` of a module that is still there, but has lost names or submodules."""

    def forward(name: str) -> Any:
        if row := MOVED.get(f"{module.removeprefix(_PREFIX)}:{name}"):
            home, _, name = row.partition(":")
            return getattr(importlib.import_module(_PREFIX + home), name)
        if f"{module.removeprefix(_PREFIX)}.{name}" in MOVED:
            return importlib.import_module(f"{module}.{name}")
        if name == "__all__" and (lost := _lost_names(module)):
            return [*lost, *(own for own in vars(sys.modules[module]) if not own.startswith("_"))]
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return forward


class Renamed:
    """A base for a class whose attributes are in the table: programs and pickles may name them."""

    def __getattr__(self, name: str) -> Any:
        return object.__getattribute__(self, self._today(name))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({self._today(name): value for name, value in state.items()})

    def _today(self, name: str) -> str:
        return MOVED.get(f"{type(self).__name__}.{name}", name).rpartition(".")[2]


def _lost_names(module: str, separator: str = ":") -> list[str]:
    """The names that have rows of their own within a module; after a dot, its submodules."""
    rows = (row.rpartition(separator) for row in MOVED)
    return [name for where, _, name in rows if _PREFIX + where == module and name.isidentifier()]


def _home(module: str) -> str | None:
    """Where a module has gone, by its own row or its nearest package's."""
    parts = module.split(".")
    for end in range(len(parts), 1, -1) if parts[0] == "clenvs" else ():
        if home := MOVED.get(".".join(parts[1:end])):
            return ".".join([parts[0], home, *parts[end:]])
    return None


class _Finder:
    """Imports an old module as the very module that took its place."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        home = _home(name)
        if home is None or not importlib.util.find_spec(home):
            return None
        return ModuleSpec(name, self, loader_state=home)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        old = module.__name__
        today = sys.modules[old] = importlib.import_module(module.__spec__.loader_state)
        for name in (*_lost_names(old), *_lost_names(old, ".")):
            setattr(today, name, forwarding(old)(name))
