"""Counterfactuals in a model, by unrolling its worlds side by side into one larger model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from causalbrl.causal.mechanisms import Mechanisms, Node
from causalbrl.causal.query import Term, Variable, Word
from causalbrl.causal.worlds import Parent, Worlds
from causalbrl.errors import ModelError
from causalbrl.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from causalbrl.tracing.conditionals import Conditional


@dataclass(frozen=True)
class Twin(Mechanisms):
    """Its nodes are copies of the original's."""

    original: Mechanisms
    sites: Mapping[str, str]  # the site behind each node

    def conditional(
        self, name: str, values: Mapping[str, Floats], size: int
    ) -> tuple["Conditional", Ints]:
        given = {self.sites[other]: column for other, column in reversed(list(values.items()))}
        given |= {self.sites[parent]: values[parent] for parent in self.nodes[name].parents}
        return self.original.conditional(self.sites[name], given, size)


def unroll(
    model: Mechanisms, term: Term, value_of: Callable[[Node, Word], float]
) -> tuple[Twin, Term, dict[str, Floats]]:
    """The larger model, the term in its names, and the values of its forced nodes."""
    parents = {name: [*map(Parent, node.parents)] for name, node in model.nodes.items()}
    worlds = Worlds(parents, lambda name, word: value_of(model.node(name), word))
    for variable in term.variables():
        for named in variable.nested():
            model.node(named.name)
        worlds.add(variable)
    for name, node in model.nodes.items():
        drawn = [copy for copy in worlds.copies if copy.name == name and copy.inputs is not None]
        if len(drawn) > 1 and not node.site.is_deterministic:
            raise ModelError(
                f"The query needs {name} in two worlds for one unit, but the program does not say "
                f"how its draws there are coupled. Draw its noise at a latent site, and compute "
                f"{name} from that with pyro.deterministic.{node.site.line}"
            )

    names = [f"{copy.name} (world {number})" for number, copy in enumerate(worlds.copies)]
    nodes, sites, forced = {}, {}, {}
    for site, node in model.nodes.items():
        own = [number for number, copy in enumerate(worlds.copies) if copy.name == site]
        for number in own:
            copy = worlds.copies[number]
            inputs = tuple(names[parent] for parent in copy.inputs or ())
            nodes[names[number]] = replace(
                node, site=replace(node.site, name=names[number]), parents=inputs
            )
            sites[names[number]] = site
            if copy.inputs is None:
                forced[names[number]] = np.array([copy.value])
        if not own:  # nothing depends on it, but the program must run past it
            first = {other: name for name, other in reversed(sites.items())}
            nodes[site] = replace(node, parents=tuple(first[other] for other in node.parents))
            sites[site] = site
    renamed = term.mapped(lambda variable: Variable(names[worlds.add(variable)]))
    return Twin(model.program, nodes, model.is_slow, model, sites), renamed, forced
