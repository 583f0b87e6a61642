"""Agents. Each is loaded by making it afresh from its posterior, and then setting it going."""

import math
import warnings
from typing import Any

import numpy as np

from causalbrl.errors import CausalBRLWarning
from causalbrl.mdp.agents.bamcp import BAMCP
from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.bayes_optimal import BayesOptimal
from causalbrl.mdp.agents.beb import BEB
from causalbrl.mdp.agents.bolt import BOLT
from causalbrl.mdp.agents.boltzmann import Boltzmann
from causalbrl.mdp.agents.boss import BOSS
from causalbrl.mdp.agents.exploit import Exploit
from causalbrl.mdp.agents.knowledge import TableKnowledge
from causalbrl.mdp.agents.mbie import MBIEEB
from causalbrl.mdp.agents.psrl import PSRL
from causalbrl.mdp.agents.rmax import RMax
from causalbrl.mdp.agents.variance import VarianceBonus
from causalbrl.mdp.dense import ENDED, Dense
from causalbrl.mdp.flat_prior import FlatPrior
from causalbrl.mdp.planning import AGE
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.samples import Samples
from causalbrl.numerics.arrays import owners
from causalbrl.saving import priors, rewards
from causalbrl.saving.archive import Document
from causalbrl.saving.parts import Part
from causalbrl.saving.working import agents_working, read_agents_working, write_working
from causalbrl.saving.worlds import read_mdp_bounds, write_mdp_bounds

AGENTS: dict[str, tuple[type[Agent], tuple[str, ...]]] = {  # with the names of their settings
    "BAMCP": (BAMCP, ("simulations", "exploration", "rollout")),
    "BEB": (BEB, ("beta",)),
    "BOLT": (BOLT, ("eta",)),
    "Boltzmann": (Boltzmann, ("temperature",)),
    "BOSS": (BOSS, ("samples", "known")),
    "Exploit": (Exploit, ("epsilon",)),
    "MBIEEB": (MBIEEB, ("beta",)),
    "PSRL": (PSRL, ("period",)),
    "RMax": (RMax, ("known",)),
    "VarianceBonus": (VarianceBonus, ("beta",)),
}
BYTES_A_NUMBER = 48  # of an agent's tables, with their indices


def write_agent(agent: Agent) -> Document:
    knowledge, planner, model = agent.knowledge, agent.planner, agent.knowledge.model
    if isinstance(knowledge.prior, FlatPrior):  # in the order in which the outcomes first came
        observed = priors.write_flat_counts(knowledge.prior, *model.counted())
        paid = rewards.write_flat_rewards(agent.prior.space, model)
    else:
        observed = priors.write_counts(agent.posterior)
        paid = rewards.write_listed_rewards(knowledge.prior.layout, model.backup.reward)
    return {
        "settings": {**agent.settings, "discount": agent.discount, "tolerance": planner.tolerance},
        "horizon": agent.horizon,
        "prior": priors.write_prior(agent.prior),
        "rewards": paid,
        "bounds": None if agent.bounds is None else write_mdp_bounds(agent.bounds),
        "observed": observed,
        "visits": model.visits if isinstance(model, Samples) else None,
        "values": planner.values[:, :-1],
        "step": int(planner.clock[AGE]),
        "stream": int(planner.stream[0]),
        "working": write_working(agents_working(agent)),
    }


def read_agent(part: Part) -> Agent:
    kind, names = AGENTS[part.text("kind")]
    prior, given = priors.read_prior(part.part("prior")), part.part("settings")
    settings: dict[str, Any] = {
        name: given.number(name, 0) if given.has(name) or name != "eta" else None
        for name in (*names, "discount", "tolerance")
    }
    horizon = settings["horizon"] = part.whole("horizon", 1) if part.has("horizon") else None
    values = part.floats("values", (horizon or 1, prior.num_states))
    if part.has("bounds"):
        part.check(kind in (BOLT, BEB), "bounds", "be left out for this agent")
        settings["bounds"] = read_mdp_bounds(part.part("bounds"))

    lists_all = kind in (BAMCP, BOSS, PSRL) or "bounds" in settings
    if isinstance(prior, FlatPrior) and not lists_all:
        seen, times = priors.read_flat_counts(part.part("observed"), prior)
        start: MDPPrior = prior.replaced(seen=seen, times=times)
        has_rewards = part.has("rewards")
        paid = rewards.read_flat_rewards(part.part("rewards"), prior.space) if has_rewards else None
    else:
        posterior, paid = _read_listed(part, prior)
        _spend_on_tables(part, kind, settings, posterior)
        # How an agent plans can depend on the endings that it began with.
        start = posterior.replaced(endings=prior.endings)
        start = prior.replaced(_table=start) if isinstance(prior, FlatPrior) else start
    with warnings.catch_warnings(action="ignore", category=CausalBRLWarning):  # it was heard once
        agent: Agent = kind(start, paid, **settings)  # type: ignore[arg-type]

    agent.prior, model, planner = prior, agent.knowledge.model, agent.planner
    planner.values[:, :-1], planner.stream[:] = values, part.stream()
    planner.clock[AGE] = part.whole("step", 0, (horizon or 2**62) - 1)
    if isinstance(agent.knowledge, TableKnowledge):
        agent.knowledge.endings[:] = posterior.endings
        model.backup.target[:] = posterior.layout_with_endings.target
    if isinstance(model, Dense):
        model.values[: prior.num_states] = values[0]
        model.flags[ENDED] = posterior.layout_with_endings.ends.any()
    if isinstance(model, Samples):
        model.visits[:] = part.codes("visits", model.visits.shape, 2**62)
    read_agents_working(part, agent)
    return agent


def _read_listed(part: Part, prior: MDPPrior) -> tuple[MDPPrior, Any]:
    """The posterior and the known rewards of an agent that lists every transition."""
    if isinstance(prior, FlatPrior):
        listed = len(prior.space.live_pairs) * prior.width
        part.spend(priors.BYTES_A_PATH * listed, "a flat prior's transitions")
    posterior = priors.read_counts(part.part("observed"), prior.tabulated())
    if not part.has("rewards"):
        return posterior, None
    return posterior, rewards.read_listed_rewards(part.part("rewards"), posterior.layout)


def _spend_on_tables(part: Part, kind: type, settings: dict[str, Any], prior: MDPPrior) -> None:
    laws, layout = prior.laws, prior.layout
    rows = np.full(len(laws.own_block), float(settings.get("samples", 1)))
    if kind is BOLT and settings["eta"] != 0:  # one for each way to favour an outcome of each draw
        sizes = np.log(np.diff(laws.entry_start)[laws.law_block])
        rows = np.exp(np.bincount(owners(laws.law_block_start), sizes, len(rows)).clip(max=100))
        rows[np.flatnonzero(laws.is_plain)] = 1
    size = float(rows.clip(max=1e100)[prior.structure.view.law_of] @ np.diff(layout.row_start))
    if kind is BAMCP:
        depth = settings["horizon"] or 5 / max(1 - settings["discount"], 1e-20)
        size += math.ceil(settings["simulations"]) * prior.num_actions + depth
    part.spend(BYTES_A_NUMBER * size, "the agent's tables")


def write_bayes_optimal(agent: BayesOptimal) -> Document:
    return {
        "settings": {"discount": agent.discount},
        "horizon": agent.horizon,
        "prior": priors.write_prior(agent.prior),
        "rewards": rewards.write_listed_rewards(agent.prior.layout, agent._reward),
        "observed": priors.write_counts(agent.posterior),
        "step": int(agent._age),
        "stream": int(agent._stream[0]),
    }


def read_bayes_optimal(part: Part) -> BayesOptimal:
    prior, horizon = priors.read_prior(part.part("prior")), part.whole("horizon", 1)
    posterior, paid = _read_listed(part, prior)
    agent = BayesOptimal(prior, paid, horizon, part.part("settings").number("discount"))
    agent.posterior, agent._stream = posterior, part.stream()
    agent._age = part.whole("step", 0, horizon - 1)
    return agent
