"""Random treatment problems, like those in the experiments of the UC-DTR paper.

A hidden U with four levels affects S1, X1, S2, X2, ... and Y, and each of those affects all later
ones. Every row of every table is a Dirichlet draw.

>>> dtr(stages=2)
DTR(S1 : X1 -> S2 : X2 -> maximize Y)
"""

from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np
import pyro
import pyro.distributions as dist
import torch

import causalbrl as cb

PRECISION = 8.0  # of a continuous outcome, which is a Beta around its mean


class Family(NamedTuple):
    levels: int  # of each S and X
    first: float  # the concentration of U and S1,
    treatments: float  # that of each X,
    responses: float  # and that of the later S and Y
    smoothing: float = 0.0  # the share of each row that is spread evenly
    perversity: float = 0.0  # if positive, the chance of getting the treatment worst for one's U


FAMILIES = {
    "binary": Family(2, 1, 1, 1),
    "ternary": Family(3, 1, 1, 1),
    "strong": Family(2, 4, 0.1, 0.3, 0.04),  # U all but dictates the treatments
    "misleading": Family(2, 4, 0.1, 0.3, 0.04, 0.95),
}


def tables(
    family: str = "binary", seed: int | None = None, stages: int = 2
) -> dict[str, np.ndarray]:
    """Each variable's probabilities, indexed by all earlier variables and then by its own value."""
    if family not in FAMILIES:
        raise cb.ModelError(f"There is no family {family!r}. The choices are {list(FAMILIES)}.")
    kind, generator, drawn = FAMILIES[family], np.random.default_rng(seed), {}
    names = ["U", *(f"{role}{k}" for k in range(1, stages + 1) for role in "SX"), "Y"]
    sizes = (4, *[kind.levels] * 2 * stages, 2)
    for place, (name, size) in enumerate(zip(names, sizes, strict=True)):
        concentration = (
            kind.first if place < 2 else kind.treatments if "X" in name else kind.responses
        )
        rows = generator.dirichlet([concentration] * size, sizes[:place])
        drawn[name] = rows * (1 - kind.smoothing) + kind.smoothing / size
    value = drawn["Y"][..., 1]
    for stage in range(stages if kind.perversity else 0, 0, -1):
        is_worst = value.argmin(axis=-1)[..., None] == np.arange(kind.levels)
        drawn[f"X{stage}"] = np.where(is_worst, kind.perversity, 1 - kind.perversity)
        value = (drawn[f"S{stage}"] * value.max(axis=-1)).sum(axis=-1)
    return drawn


def scm(
    family: str = "binary", seed: int | None = None, stages: int = 2, continuous: bool = False
) -> cb.SCM:
    """One model from the family "binary", "ternary", "strong" or "misleading"."""
    rows = {name: torch.tensor(table) for name, table in tables(family, seed, stages).items()}

    def program() -> None:
        earlier: list[torch.Tensor] = []
        for name, table in rows.items():
            row = table[tuple(earlier)]
            if name == "Y" and continuous:
                pyro.sample(name, dist.Beta(PRECISION * row[..., 1], PRECISION * row[..., 0]))
            else:
                earlier.append(pyro.sample(name, dist.Categorical(row)))

    return cb.SCM(program, cb.CausalDiagram(nx.DiGraph(combinations(rows, 2)), latent=["U"]))


def dtr(family: str = "binary", stages: int = 2, continuous: bool = False) -> cb.DTR:
    """The design that every model of a family shares."""
    treatments = [f"X{stage}" for stage in range(1, stages + 1)]
    return cb.DTR.from_scm(scm(family, 0, stages, continuous), treatments, outcome="Y")
