"""Check a program against its diagram by varying one site at a time.

Following tensors would lose edges under `if` and `.item()`. Instead each site is shown *probes*:
settings of all earlier sites. Two probes that agree on its declared parents must give it the same
distribution. The probes are every setting where there are few enough, and else a sample.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from causalbrl.causal.diagram import CausalDiagram, unnamed_confounder
from causalbrl.causal.mechanisms import Mechanisms, Node
from causalbrl.errors import ModelError, suggestion
from causalbrl.numerics.arrays import Bools, Floats, Ints, group_rows
from causalbrl.records.levels import Label, Levels
from causalbrl.tracing.conditionals import Conditional
from causalbrl.tracing.program import Program, Site

PILOT = 128
SAMPLED_PROBES = {"fast": 4096, "slow": 128}
EXHAUSTIVE_PROBES = {"fast": 2**17, "slow": 2**11}
MOST_DETERMINISTIC_LEVELS = 32
Probes = dict[str, Floats]


def check_program(
    function: Callable[[], Any], diagram: CausalDiagram, names: Mapping[str, Iterable[Label]]
) -> Mechanisms:
    program = Program(function)
    for name in diagram.variables:
        if name not in program.sites and name not in diagram.unnamed:
            raise ModelError(
                f"The diagram has {name!r}, but the program has no site of that name. "
                f"{suggestion(name, program.sites)}"
            )
    for name in names:
        if name not in program.sites:
            raise ModelError(
                f"levels names {name!r}, which is not a variable. {suggestion(name, program.sites)}"
            )
    checker = _Checker(program, diagram)
    for site in program.sites.values():
        checker.add(site, Levels(site.name, names[site.name]) if site.name in names else None)
    checker.finish()
    return Mechanisms(program, checker.nodes, checker.is_slow)


class _Checker:
    def __init__(self, program: Program, diagram: CausalDiagram) -> None:
        self.program, self.diagram = program, diagram
        self.generator = np.random.default_rng(0)
        self.nodes: dict[str, Node] = {}
        self.natural: Probes = {}  # a sample from the model itself
        self.pools: Probes = {}  # values that each site can take under some intervention
        self.size = SAMPLED_PROBES["fast"]
        self.is_slow = False
        self.faults: list[tuple[str, Site]] = []
        # Sites that the diagram leaves to a <->, and deterministic ones, with who responds to each.
        self.responders: dict[str, list[str]] = {}

    def add(self, site: Site, names: Levels | None) -> None:
        name, in_diagram = site.name, site.name in self.diagram.graph
        if in_diagram and name not in self.diagram.latent and math.prod(site.shape) != 1:
            raise ModelError(
                f"Observed site {name!r} has shape {site.shape}. The program describes one unit, "
                f"so each observed variable needs a site with a single value.{site.line}"
            )
        pace = self._pace(name)
        declared = self.diagram.parents(name) if in_diagram else ()
        parents = [other for other in self.nodes if other in declared]
        for other, responders in self.responders.items():
            is_unnamed = other not in self.diagram.graph
            is_asked = is_unnamed or (other in parents and not responders)
            if is_asked and self._cause(name, set(self.nodes) - {other}, pace)[0]:
                responders.append(name)
                parents += [other] * is_unnamed
        cause, conditional = self._cause(name, set(parents), pace)
        if cause is not None:
            self.faults.append((cause, site))
        if site.is_deterministic or not in_diagram:
            self.responders[name] = []
        self._describe(site, tuple(parents), conditional, names)

    def _pace(self, name: str) -> str:
        """Whether the program runs in batches up to this site, and so can afford many probes."""
        conditional = self._conditional(name, self._scrambled(PILOT))[0]
        if conditional.calls < PILOT // 2:
            return "fast"
        if any(node.support is None for node in self.nodes.values()):
            self.is_slow = True
        self.size = SAMPLED_PROBES["slow"]
        self.natural = {other: column[: self.size] for other, column in self.natural.items()}
        return "slow"

    def _scrambled(self, size: int) -> Probes:
        return {name: self.generator.choice(pool, size) for name, pool in self.pools.items()}

    def _probes(self, fixed: set[str], pace: str) -> Probes:
        """Settings of the earlier sites, many of them alike in `fixed`."""
        counts = [len(pool) for pool in self.pools.values()]
        if math.prod(counts) <= EXHAUSTIVE_PROBES[pace] and all(
            node.support is not None for node in self.nodes.values()
        ):
            rows, grid = np.arange(math.prod(counts)), {}
            for name, pool in self.pools.items():
                rows, digit = np.divmod(rows, len(pool))
                grid[name] = pool[digit]
            return grid
        scrambled, redrawn = self._scrambled(self.size), self._scrambled(2 * self.size)
        free = [name for name in self.pools if name not in fixed]
        alone = self.generator.integers(-len(free), max(len(free), 1), 2 * self.size)
        probes = {}
        for name in self.pools:
            base = np.concatenate([self.natural[name], scrambled[name]])
            partner = base.copy()
            if name in free:  # half the partners differ in one free site, and half in all
                changed = (alone < 0) | (alone == free.index(name))
                partner[changed] = redrawn[name][changed]
            probes[name] = np.concatenate([base, partner])
        return probes

    def _conditional(self, name: str | None, probes: Probes) -> tuple[Conditional, Probes, Ints]:
        """The site's distribution at the distinct probes, those probes, and each probe's place."""
        place, first = group_rows(list(probes.values()), _size(probes))
        distinct = {other: column[first] for other, column in probes.items()}
        return self.program.conditional(name, distinct, len(first)), distinct, place

    def _cause(self, name: str, fixed: set[str], pace: str) -> tuple[str | None, Conditional]:
        """A site outside `fixed` that `name` responds to, if there is one."""
        conditional, probes, _ = self._conditional(name, self._probes(fixed, pace))
        if conditional.error is not None and not conditional.pieces:
            raise conditional.error
        prints = conditional.fingerprints()
        valid = np.flatnonzero(~np.isnan(prints[:, 0]))  # an impossible probe may crash
        group, first = group_rows([probes[other][valid] for other in sorted(fixed)], len(valid))
        unlike = np.flatnonzero(_differ(prints[valid], prints[valid[first[group]]]))
        if not len(unlike):
            return None, conditional
        # Turn one probe into the other a site at a time, and see at which the change comes.
        one, other = valid[unlike[0]], valid[first[group[unlike[0]]]]
        free = [site for site in probes if (probes[site][one] != probes[site][other]).any()]
        steps = np.arange(len(free) + 1)
        path = {
            site: column[np.where(steps > (free.index(site) if site in free else 0), other, one)]
            for site, column in probes.items()
        }
        prints = self.program.conditional(name, path, len(steps)).fingerprints()
        return free[int(np.argmax(_differ(prints[1:], prints[:1])))], conditional

    def _describe(
        self, site: Site, parents: tuple[str, ...], probed: Conditional, names: Levels | None
    ) -> None:
        natural, _, place = self._conditional(site.name, self.natural)
        if natural.error is not None:
            raise natural.error
        self.natural[site.name] = self._draw(natural, np.resize(place, self.size))
        cases = np.concatenate([piece.rows for piece in probed.pieces])
        pool = self._draw(probed, self.generator.choice(cases, SAMPLED_PROBES["fast"]))
        if not np.isfinite(self.natural[site.name]).all():
            raise ModelError(f"Site {site.name!r} takes values that are not finite.{site.line}")

        tables = [piece.table for piece in probed.pieces if piece.table is not None]
        has_finite_parents = all(self.nodes[other].support is not None for other in parents)
        support = None
        if len(tables) == len(probed.pieces):
            values = np.concatenate([values.reshape(-1, *site.shape) for values, _ in tables])
            values = values[np.isfinite(values).reshape(len(values), -1).all(axis=1)]
            support = values[group_rows([values], len(values))[1]]
            varies_freely = any(len(values) > 1 for values, _ in tables) and not has_finite_parents
            if varies_freely and len(support) > MOST_DETERMINISTIC_LEVELS:
                support = None
        node = Node(site, parents, support, _limits(probed, support, has_finite_parents))
        self.nodes[site.name] = node if names is None else _named(node, names)
        support = self.nodes[site.name].support
        if site.is_deterministic and support is not None and len(support) == 1:
            support = np.concatenate([support, (support == 0) * 1.0])  # so that it can be varied
        self.pools[site.name] = pool[np.isfinite(pool).reshape(len(pool), -1).all(axis=1)]
        if support is not None:
            self.pools[site.name] = support

    def _draw(self, conditional: Conditional, cases: Ints) -> Floats:
        return conditional.draw(cases, self.generator.random(len(cases)), self.generator)

    def finish(self) -> None:
        if (error := self._conditional(None, self.natural)[0].error) is not None:
            raise error
        for name, responders in self.responders.items():
            site = self.program.sites[name]
            if name not in self.diagram.graph:
                self._check_unnamed(site, responders)
            elif not responders and self.diagram.graph.out_degree(name):
                raise ModelError(
                    f"No child of {name!r} responds to it, so do({name}=...) would do nothing. "
                    "Use the value that pyro.deterministic returns, not the one passed to it."
                    f"{site.line}"
                )
        for cause, site in self.faults:
            raise ModelError(
                f"In the program, {site.name!r} depends on {cause!r}, but the diagram has no edge "
                f"{cause} -> {site.name}. Add the edge, or change the program.{site.line}"
            )

    def _check_unnamed(self, site: Site, responders: list[str]) -> None:
        """A site that the diagram does not name must be what its `<->` edges stand for."""
        if len(responders) < 2 or any(fault is site for _, fault in self.faults):
            raise ModelError(
                f"The program has site {site.name!r}, which is not in the diagram. Add it, as a "
                f"latent if it is not recorded.{site.line}"
            )
        for left, right in combinations(responders, 2):
            if unnamed_confounder(left, right) not in self.diagram.unnamed:
                raise ModelError(
                    f"In the program, {site.name!r} affects both {left!r} and {right!r}, but the "
                    f"diagram has neither {site.name!r} nor {left} <-> {right}.{site.line}"
                )


def _size(probes: Probes) -> int:
    return len(next(iter(probes.values()))) if probes else 1


def _differ(prints: Floats, others: Floats) -> Bools:
    return np.any(~np.isclose(prints, others, rtol=2e-6, atol=2e-7), axis=1)  # float32 rounding


def _limits(
    probed: Conditional, support: Floats | None, has_finite_parents: bool
) -> tuple[float, float] | None:
    if support is not None:
        return float(support.min()), float(support.max())
    lows, highs = zip(*(piece.limits() for piece in probed.pieces), strict=True)
    if not has_finite_parents and any(np.min(end) < np.max(end) for end in lows + highs):
        return None  # the ends move with a continuous parent, so probes cannot find them
    return float(min(map(np.min, lows))), float(max(map(np.max, highs)))


def _named(node: Node, names: Levels) -> Node:
    codes = np.arange(float(len(names)))
    is_deterministic = node.site.is_deterministic
    if (
        node.support is None
        or not node.is_scalar
        or not np.isin(node.support, codes).all()
        or (len(node.support) < len(names) and not is_deterministic)
    ):
        found = "continuous" if node.support is None else np.unique(node.support).tolist()
        raise ModelError(
            f"levels names the values 0 to {len(names) - 1} of {node.name!r}, but its values are "
            f"{found}.{node.site.line}"
        )
    support = codes.reshape(-1, *node.site.shape)
    return replace(node, names=names, support=support, limits=(0.0, codes[-1]))
