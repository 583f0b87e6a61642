"""Priors: what their programs declare, and the transitions that they have counted."""

import numpy as np

from causalbrl.errors import ModelError
from causalbrl.mdp.cluster_prior import ClusterPrior
from causalbrl.mdp.flat_prior import FlatPrior
from causalbrl.mdp.observations import UNSEEN, Observations, Sightings, match
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.space import Space
from causalbrl.mdp.structure import Structure
from causalbrl.numerics.arrays import Floats, sums
from causalbrl.numerics.blocks import KNOWN, Blocks, Paths, Site, Traced
from causalbrl.saving.archive import Document
from causalbrl.saving.parts import Part
from causalbrl.saving.spaces import read_space, read_steps, write_space, write_steps

CONCENTRATIONS = 1e-280, 1e100  # the range in which no sum or product of them overflows
MOST_DRAWS = 32
BYTES_A_PATH = 400  # at the peak of compiling a view
BYTES_A_HIDDEN_STEP = 64  # no memory, but fitting and mixing take time for each


def write_prior(prior: MDPPrior) -> Document:
    if type(prior) not in (MDPPrior, FlatPrior, ClusterPrior):
        raise ModelError(
            f"{type(prior).__name__} is a class of your own, and a file holds no code. Save a "
            "prior that cb.MDPPrior made."
        )
    document = {"space": write_space(prior.space)}
    if isinstance(prior, FlatPrior):
        flat = {"concentration": prior.concentration, "rewards": prior.reward_values}
        observed = write_flat_counts(prior, prior.seen, prior.times)
        return {**document, "flat": flat, "observed": observed}
    if isinstance(prior, ClusterPrior):
        document["clustered"] = {"site": prior.site.name, "concentration": prior.novelty}
    program = _write_program(prior.space, prior.structure.traced)
    return {**document, "program": program, "observed": write_counts(prior)}


def read_prior(part: Part) -> MDPPrior:
    space = read_space(part.part("space"))
    if part.has("flat"):
        own = part.part("flat")
        rewards = own.floats("rewards", (None,)).tolist() if own.has("rewards") else None
        flat = FlatPrior(space, own.number("concentration", *CONCENTRATIONS), rewards)
        return flat.with_counts(*read_flat_counts(part.part("observed"), flat))
    prior = MDPPrior(Structure.compiled(space, _read_program(part.part("program"), space)))
    if part.has("clustered"):
        own = part.part("clustered")
        prior = prior.clustered(own.text("site"), own.number("concentration", *CONCENTRATIONS))
    return read_counts(part.part("observed"), prior)


def _write_program(space: Space, traced: Traced) -> Document:
    blocks, paths = traced.blocks, traced.paths
    paths = paths.take(~space.terminal[paths.pair // len(space.actions)])
    drawn = dict(zip(traced.step_sites, paths.drawn.T, strict=True))
    steps = Observations(*paths[:3], paths.ends.astype(np.int64), drawn, "", paths.pair)
    return {
        "sites": [
            {
                "name": site.name,
                "family": "Beta" if site.is_beta else "Dirichlet",
                "double": site.double,
                "concentration": blocks.concentration[site.entries].reshape(site.shape),
            }
            for site in blocks.sites.values()
        ],
        "paths": {**write_steps(space, steps), "factor": paths.factor, "entries": paths.entries},
        "rewards_are_outcomes": bool(traced.pays),
    }


def _read_blocks(parts: list[Part]) -> Blocks:
    sites: dict[str, Site] = {}
    concentrations, first = [np.empty(0)], 0
    for part in parts:
        name, family = part.text("name"), part.text("family")
        part.check(name not in sites, "name", "not repeat")
        own = part.floats("concentration", None, *CONCENTRATIONS)
        part.check(own.ndim and own.size, "concentration", "not be empty")
        is_beta = family == "Beta" and own.shape[-1] == 2
        part.check(is_beta or family == "Dirichlet", "family", "be Dirichlet, or Beta for pairs")
        sites[name] = Site(name, own.shape, first, is_beta, part.flag("double"))
        concentrations.append(own.ravel())
        first += own.size
    return Blocks(sites, np.concatenate(concentrations))


def _read_program(part: Part, space: Space) -> Traced:
    blocks, table = _read_blocks(part.parts("sites")), part.part("paths")
    steps = read_steps(table, space)
    count, unknowns = len(steps.pair), len(blocks.concentration)
    entries = table.codes("entries", (count, None), unknowns, KNOWN)
    table.check(entries.shape[1] <= MOST_DRAWS, "entries", f"have at most {MOST_DRAWS} columns")
    table.check(table.has("reward") or not count, "reward", "be given")
    drawn = np.array([*steps.drawn.values()], np.int64).reshape(len(steps.drawn), count).T
    factor = table.floats("factor", (count,), 5e-324, 1 + 1e-4)
    paths = Paths(*steps[:3], steps.ends == 1, drawn, factor, entries)
    # Sums that are 1 at values of no special kind are 1 at all values.
    values = blocks.normalised(np.random.default_rng(0).uniform(0.2, 1, unknowns))
    total, is_live = sums(paths.pair, paths.chance(values), space.pairs), np.zeros(space.pairs)
    is_live[space.live_pairs] = 1
    table.check(is_live[paths.pair], "state", "not be terminal")
    table.check(np.abs(total - is_live) < 1e-4, "factor", "give chances that sum to 1")
    return Traced(blocks, paths, tuple(steps.drawn), part.flag("rewards_are_outcomes"))


def write_counts(prior: MDPPrior) -> Document:
    """Transitions that draw alike are counted together, so one stands for them all."""
    structure, tables = prior.structure, []
    for sites, view in structure.views.items():
        slots = structure.slots(sites, np.arange(len(view.layout.ends)))
        slot, example = np.unique(slots, return_index=True)
        times = prior.evidence[slot]
        steps = write_steps(prior.space, Observations.of(view.layout).take(example[times > 0]))
        tables.append({**steps, "times": times[times > 0].astype(np.int64)})
    told = np.flatnonzero(prior.endings != UNSEEN)
    endings = write_steps(prior.space, Observations.of(prior.layout).take(told))
    return {"counts": tables, "endings": {**endings, "ended": prior.endings[told] == 1}}


def read_counts(part: Part, prior: MDPPrior) -> MDPPrior:
    """The prior, with these counts in place of its own."""
    structure, slots, times = prior.structure, [np.empty(0, np.int64)], [np.empty(0)]
    for table in part.parts("counts"):
        seen = read_steps(table, prior.space)
        sites = tuple(sorted(seen.drawn))
        if sites not in structure.views:
            part.spend(BYTES_A_PATH * len(structure.traced.paths.pair), "the sites that were seen")
        structure = structure.seeing(sites)
        slots.append(structure.slots(sites, match(structure.views[sites].layout, seen)))
        times.append(table.counts("times", seen.pair.shape))
    laws, table = structure.laws, part.part("endings")
    evidence = sums(np.concatenate(slots), np.concatenate(times), int(laws.slot_start[-1]))
    hidden = evidence[laws.tangle_slot].sum()
    part.spend(BYTES_A_HIDDEN_STEP * hidden, "steps whose outcomes were hidden")
    told = match(prior.layout, read_steps(table, prior.space))
    endings = np.full(len(prior.layout.ends), UNSEEN, np.int8)
    endings[told] = table.flags("ended", told.shape)
    return prior.replaced(structure=structure, evidence=evidence, endings=endings)


def write_flat_counts(prior: FlatPrior, seen: Sightings, times: Floats) -> Document:
    reward = seen.reward if prior.reward_values is not None else np.full(len(times), np.nan)
    steps = Observations(seen.pair, seen.where, reward, 1 * seen.ends, {}, "", seen.pair)
    return {**write_steps(prior.space, steps), "times": times.astype(np.int64)}


def read_flat_counts(part: Part, prior: FlatPrior) -> tuple[Sightings, Floats]:
    seen = read_steps(part, prior.space)
    return prior.sight(seen), part.counts("times", seen.pair.shape)
