"""Small causal models worked out by brute force, sharing no code with the package."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
from scipy import optimize, sparse

import causalbrl as cb


class Model:
    """Every variable is a random table of its parents, its latents and noise of its own.

    The units are all the joint values of the latents and noises, each with its chance.
    """

    def __init__(self, diagram, seed, sizes=None, noise=3):
        generator = np.random.default_rng(seed)
        self.diagram = cb.CausalDiagram.parse(diagram) if isinstance(diagram, str) else diagram
        self.names = list(self.diagram.observed)
        self.sizes = dict.fromkeys(self.names, 2) | (sizes or {})
        roots = dict.fromkeys(sorted(self.diagram.latent), 3)
        roots |= {f"noise of {name}": max(noise, self.sizes[name]) for name in self.names}
        grid = np.indices(roots.values()).reshape(len(roots), -1)
        self.roots = dict(zip(roots, grid, strict=True))
        self.chance = np.prod(
            [generator.dirichlet([2] * size)[self.roots[name]] for name, size in roots.items()], 0
        )
        self.inputs = {n: [*self.diagram.parents(n), f"noise of {n}"] for n in self.names}
        self.tables = {}
        for name, inputs in self.inputs.items():
            shape = [(self.sizes | roots)[other] for other in inputs]
            table = generator.integers(self.sizes[name], size=shape)
            if noise:  # every value can occur, whatever the parents are
                table[..., : self.sizes[name]] = np.arange(self.sizes[name])
            self.tables[name] = generator.permuted(table, axis=-1)

    def world(self, **forced):
        values = dict(self.roots)
        for name in self.names:
            own = self.tables[name][tuple(values[other] for other in self.inputs[name])]
            values[name] = forced.get(name, own) + 0 * own
        return values

    def mean(self, scores, among=True):
        return self.chance @ (scores * among) / (self.chance * among).sum()

    def law(self, **forced):
        world = self.world(**forced)
        frame = pd.DataFrame({name: world[name] for name in self.names}).assign(n=self.chance)
        return frame.groupby(self.names, as_index=False).n.sum()

    def sample(self, size, seed, **forced):
        law = self.law(**forced)
        return law.assign(n=np.random.default_rng(seed).multinomial(size, law.n / law.n.sum()))

    @property
    def levels(self):
        return {name: list(range(size)) for name, size in self.sizes.items()}

    def questions(self, x, y, m):
        """Queries about three of the variables, with their true values."""
        seen, one, zero = self.world(), self.world(**{x: 1}), self.world(**{x: 0})
        crossed = self.world(**{x: 1, m: zero[m]})
        yes, no, mean = one[y] == 1, zero[y] == 1, self.mean
        return {
            f"P({y}=1 | do({x}=1)) - P({y}=1 | do({x}=0))": mean(yes) - mean(no),
            f"E({y} | do({x}=1, {m}=0))": mean(self.world(**{x: 1, m: 0})[y]),
            f"P({y}[{x}=1] > {y}[{x}=0])": mean(one[y] > zero[y]),
            f"P({y}[{x}=0]=1 | {x}=1)": mean(no, seen[x] == 1),
            f"P({y}=1 | do({x}=1), {m}=1)": mean(yes, one[m] == 1),
            f"P({y}[{x}=1]=1) / P({y}[{x}=0]=1)": mean(yes) / mean(no),
            f"E({y}[{x}=1, {m}={m}[{x}=0]]) - E({y})": mean(crossed[y]) - mean(seen[y]),
        }


def random_diagram(seed, size):
    generator, names = np.random.default_rng(seed), list("ABCDE"[:size])
    graph = nx.DiGraph(edge for edge in combinations(names, 2) if generator.random() < 0.55)
    graph.add_nodes_from(names)
    latents = [f"U{number}" for number in range(generator.integers(1, 3))]
    for latent in latents:
        children = generator.choice(names, generator.choice([2, 2, 3]), replace=False)
        graph.add_edges_from((latent, str(child)) for child in children)
    return cb.CausalDiagram(graph, latents)


def instrument_bounds(law, scores):
    """The plain response-type program for law[z, x, y] = P(x, y | z).

    `scores` takes every type's treatment for each z and outcome for each x.
    """
    zs, xs, ys = law.shape
    types = np.array(list(product(*[range(xs)] * zs, *[range(ys)] * xs)))
    treatment, outcome = types[:, :zs], types[:, zs:]
    rows = (np.arange(zs) * xs + treatment) * ys + np.take_along_axis(outcome, treatment, 1)
    columns = np.repeat(np.arange(len(types)), zs)
    matrix = sparse.csr_array((np.ones(rows.size), (rows.ravel(), columns)), (law.size, len(types)))
    cost = scores(treatment, outcome).astype(float)
    return [
        sign * optimize.linprog(sign * cost, A_eq=matrix, b_eq=law.ravel()).fun for sign in (1, -1)
    ]
