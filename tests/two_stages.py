"""Two binary stages by brute force, sharing no code with the package.

A unit's type says what it would do under every course of treatment. Bounds are linear programs over
the distribution of types, and the vertices that solve them are models that attain each end.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy import optimize, sparse

import causalbrl as cb

NAMES = ["S1", "X1", "S2", "X2", "Y"]
MIXES = [(), ("X1",), ("X2",), ("X1", "X2")]
BITS = np.array(list(product((0, 1), repeat=15)))
EACH = np.arange(len(BITS))


def design(randomized=(), **settings):
    levels = dict.fromkeys(NAMES[:-1], (0, 1))
    return cb.DTR([(["S1"], "X1"), (["S2"], "X2")], "Y", levels, randomized=randomized, **settings)


def table(law):
    frame = pd.DataFrame(list(product((0, 1), repeat=5)), columns=NAMES)
    return frame.assign(n=np.ravel(law))


def random_model(seed, randomized=(), concentration=0.5):
    """The law of the records, and that of (S1, S2, Y) under each (X1, X2), both (2,) * 5."""
    generator = np.random.default_rng(seed)
    tables = [generator.dirichlet([concentration] * 2, (3, *[2] * place)) for place in range(5)]
    for place, name in enumerate(NAMES):
        if name in randomized:
            tables[place][:] = 0.1 + 0.8 * tables[place][0]
    assigned = np.einsum("ua,uaxb,uaxbzy->axbzy", *tables[::2]) / 3
    return np.einsum("ua,uax,uaxb,uaxbz,uaxbzy->axbzy", *tables) / 3, assigned


def random_regime(generator):
    """As a pair of tables, and as the package takes it."""
    first, second = generator.integers(2, size=2), generator.integers(2, size=(2, 2))
    rules = {"X1": lambda h: first[h["S1"]], "X2": lambda h: second[h["S1"], h["S2"]]}
    return (first, second), rules


def true_value(assigned, regime):
    first, second = regime
    return sum(assigned[a, first[a], b, second[a, b], 1] for a, b in product((0, 1), repeat=2))


class Types:
    """The types within one value of S1."""

    def __init__(self, law, randomized):
        chances = law / law.sum()
        rows = []
        for x1, s2, x2, y in product((0, 1), repeat=4):
            chance = 1.0 * (self.state(x1) == s2) * (self.outcome(x1, s2, x2) == y)
            if "X1" in randomized:
                chance *= chances[x1].sum()
            else:
                chance *= BITS[:, 0] == x1
            if "X2" in randomized:
                chance *= chances[x1, s2, x2].sum() / (chances[x1, s2].sum() or 1)
            else:
                chance *= BITS[:, 3 + 2 * x1 + s2] == x2
            rows.append(chance)
        self.rows, self.chances = np.array(rows), chances.ravel()

    @staticmethod
    def state(x1):
        return BITS[EACH, 1 + x1]

    @staticmethod
    def outcome(x1, s2, x2):
        return BITS[EACH, 7 + 4 * x1 + 2 * s2 + x2]

    def value(self, x1, second):
        s2 = self.state(x1)
        return self.outcome(x1, s2, second[s2])

    def ends(self, scores, among=None):
        """The least and greatest mean score among some types, by Charnes and Cooper's trick."""
        among = np.ones(len(BITS)) if among is None else among
        columns = np.vstack([self.rows, np.ones(len(BITS)), among, scores * among])
        keys = np.random.default_rng(0).random(len(columns)) @ columns
        columns = columns[:, np.unique(keys, return_index=True)[1]]
        matrix = sparse.csr_array(np.column_stack([columns[:-1], [*-self.chances, -1, 0]]))
        cost, wanted = np.append(columns[-1], 0), np.eye(18)[-1]
        solved = (optimize.linprog(sign * cost, A_eq=matrix, b_eq=wanted) for sign in (1, -1))
        return np.array([result.fun for result in solved]) * [1, -1]


def sharp_bounds(law, randomized, regime, other=None):
    ends = np.zeros(2)
    for s1 in np.flatnonzero(law.sum(axis=(1, 2, 3, 4))):
        types = Types(law[s1], randomized)
        scores = types.value(regime[0][s1], regime[1][s1])
        if other is not None:
            scores = scores - types.value(other[0][s1], other[1][s1])
        ends += law[s1].sum() / law.sum() * types.ends(scores)
    return ends
