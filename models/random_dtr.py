"""Random two-stage treatment problems, like those in the experiments of the UC-DTR paper.

A hidden U with four levels affects S1, X1, S2, X2 and Y, and each of those affects all later ones.
Every row of every table is a Dirichlet draw.
"""

from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np
import pyro
import pyro.distributions as dist
import torch

import causalbrl as cb

ORDER = ("U", "S1", "X1", "S2", "X2", "Y")
DIAGRAM = cb.CausalDiagram(nx.DiGraph(combinations(ORDER, 2)), latent=["U"])


class Family(NamedTuple):
    levels: int  # of each S and X
    concentrations: tuple[float, ...]  # in the order above
    smoothing: float  # the share of each row that is spread evenly


FAMILIES = {
    "binary": Family(2, (1, 1, 1, 1, 1, 1), 0.0),
    "ternary": Family(3, (1, 1, 1, 1, 1, 1), 0.0),
    "strong": Family(2, (4, 4, 0.1, 0.3, 0.1, 0.3), 0.04),  # U all but dictates the treatments
}


def tables(family: str = "binary", seed: int | None = None) -> dict[str, np.ndarray]:
    """Each variable's probabilities, indexed by all earlier variables and then by its own value."""
    if family not in FAMILIES:
        raise cb.ModelError(f"There is no family {family!r}. The choices are {list(FAMILIES)}.")
    levels, concentrations, smoothing = FAMILIES[family]
    sizes, generator, drawn = (4, *[levels] * 4, 2), np.random.default_rng(seed), {}
    for place, (name, size) in enumerate(zip(ORDER, sizes, strict=True)):
        rows = generator.dirichlet([concentrations[place]] * size, sizes[:place])
        drawn[name] = rows * (1 - smoothing) + smoothing / size
    return drawn


def scm(family: str = "binary", seed: int | None = None) -> cb.SCM:
    """One model from the family "binary", "ternary" or "strong"."""
    rows = {name: torch.tensor(table) for name, table in tables(family, seed).items()}

    def program() -> None:
        earlier: list[torch.Tensor] = []
        for name in ORDER:
            earlier.append(pyro.sample(name, dist.Categorical(rows[name][tuple(earlier)])))

    return cb.SCM(program, DIAGRAM)


def dtr(family: str = "binary") -> cb.DTR:
    """The design that every model of a family shares."""
    return cb.DTR.from_scm(scm(family, seed=0), treatments=["X1", "X2"], outcome="Y")
