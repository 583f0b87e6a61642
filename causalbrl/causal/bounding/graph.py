"""A diagram, reduced to what a question needs."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import combinations

import networkx as nx

from causalbrl.causal.diagram import CausalDiagram
from causalbrl.causal.worlds import Parent

District = tuple[str, ...]
Facets = frozenset[frozenset[str]]


class Graph:
    """Observed variables only. A *facet* is a largest set of them that share one hidden cause.

    The *baseline* is the set of whole districts that no intervention reaches. Only its joint law
    matters, so it becomes one district with no parents. The variables in `last` stay out of it, and
    come last in their districts.
    """

    def __init__(
        self, diagram: CausalDiagram, forced: Collection[str], last: Collection[str]
    ) -> None:
        self.parents = {
            name: tuple(map(Parent, sorted(diagram.observed_parents(name))))
            for name in diagram.observed
        }
        self.facets = diagram.confounded_sets()
        while self._peel(self.reached_from(forced) | set(last)):
            pass
        baseline = self._baseline(self.reached_from(forced) | set(last))
        self.order: list[str] = list(
            nx.lexicographical_topological_sort(
                self._digraph(), lambda name: (name not in baseline, name in last, name)
            )
        )
        self.baseline: District = tuple(name for name in self.order if name in baseline)
        self.baseline_causes = {cause for name in baseline for cause in self.causes(name)}
        self.parents |= dict.fromkeys(baseline, ())
        self.facets = _largest([*self.facets, frozenset(baseline)])
        self.districts = self.components(self.order)
        self.district_of = {name: district for district in self.districts for name in district}

    def causes(self, name: str) -> set[str]:
        return {parent.name for parent in self.parents[name]}

    def _digraph(self) -> nx.DiGraph:
        return nx.DiGraph({name: self.causes(name) for name in self.parents}).reverse()

    def reached_from(self, names: Iterable[str]) -> set[str]:
        return _closure(names, lambda one: [n for n in self.parents if one in self.causes(n)])

    def ancestors(self, names: Iterable[str], among: Collection[str]) -> set[str]:
        return _closure(names, lambda one: self.causes(one).intersection(among))

    def siblings(self, name: str) -> set[str]:
        """The variable, and those that share a hidden cause with it."""
        return {name}.union(*(facet for facet in self.facets if name in facet))

    def components(self, names: Collection[str]) -> list[District]:
        """The districts of the graph over `names` alone, each in order."""
        left, found = set(names), []
        for name in self.order:
            if name in left:
                members = _closure([name], lambda one: self.siblings(one).intersection(names))
                found.append(tuple(other for other in self.order if other in members))
                left -= members
        return found

    def given(self, name: str) -> tuple[str, ...]:
        """Given these, `name` is independent of all that comes before it."""
        district = self.district_of[name]
        so_far = district[: district.index(name) + 1]
        needed = set(so_far).union(*map(self.causes, so_far)) - {name}
        return tuple(other for other in self.order if other in needed)

    def _peel(self, reached: set[str]) -> bool:
        """Take one variable out of a district with several facets, if that changes no model.

        When it is in one facet only, and the others there see its parents, they learn as much from
        its natural value as from the hidden cause (compare Evans 2016, on graphs for margins).
        """
        for facet in sorted(self.facets, key=sorted):
            others = self.facets - {facet}
            shared = facet & frozenset().union(*others)
            for name in sorted(facet - shared) if shared else ():
                inputs, rest = set(self.parents[name]), facet - {name}
                if not self.causes(name) & reached and all(
                    inputs <= set(self.parents[other]) for other in rest
                ):
                    for other in rest:
                        self.parents[other] += (Parent(name, natural=True),)
                    self.facets = _largest([*others, rest])
                    return True
        return False

    def _baseline(self, excluded: set[str]) -> set[str]:
        def spreads_to(one: str) -> set[str]:
            return self.siblings(one) | {name for name in self.parents if one in self.causes(name)}

        return set(self.parents) - _closure(excluded, spreads_to)

    def independent_sets(self, names: Collection[str]) -> Iterator[tuple[set[str], set[str]]]:
        """The largest pairs of sets among `names` that share no hidden cause."""
        apart = {name: set(names) - self.siblings(name) for name in names}
        loose, seen = sorted(name for name in names if apart[name]), set()
        for size in range(1, len(loose) // 2 + 1):
            for chosen in combinations(loose, size):
                if right := set.intersection(*(apart[name] for name in chosen)):
                    left = set.intersection(*(apart[name] for name in right))
                    if (pair := frozenset(map(frozenset, (left, right)))) not in seen:
                        seen.add(pair)
                        yield left, right

    def is_star(self, names: Collection[str]) -> bool:
        """Whether each variable is in one facet or in all. Independence is then all they imply."""
        facets = _largest(facet.intersection(names) for facet in self.facets)
        return all(sum(name in facet for facet in facets) in (0, 1, len(facets)) for name in names)

    @cached_property
    def place(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.order)}


def _closure(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found = set(start)
    pending = list(found)
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found


def _largest(sets: Iterable[frozenset[str]]) -> Facets:
    distinct = set(sets)
    return frozenset(
        group for group in distinct if len(group) > 1 and not any(group < o for o in distinct)
    )
