"""Table 1 of the BOLT paper, beside the same experiment run from Pyro priors."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from statistics import NormalDist
from typing import NamedTuple

from matplotlib.figure import Figure

from causalbrl.errors import CausalBRLWarning
from causalbrl.experiments.results import Result
from causalbrl.experiments.running import run
from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.agents.beb import BEB
from causalbrl.mdp.agents.bolt import BOLT
from causalbrl.mdp.agents.exploit import Exploit
from causalbrl.plots.style import BLUE, RUST

TITLE = "Chain: total reward in 1,000 steps, beside Table 1 of the BOLT paper"
PRIORS = ("tied", "semi", "full")
TRIALS, PAPER_TRIALS = 2000, 500
# The published means are those of Araya-López, Thomas and Buffet (2012).
ROWS: dict[str, tuple[Callable[..., Agent], tuple[float, ...]]] = {
    "EXPLOIT": (Exploit, (366.1, 354.9, 230.2)),
    "BEB beta=1": (partial(BEB, beta=1), (365.9, 362.5, 343.0)),
    "BEB beta=150": (partial(BEB, beta=150), (366.5, 297.5, 165.2)),
    "BOLT eta=7": (partial(BOLT, eta=7), (367.9, 367.0, 289.6)),
    "BOLT eta=150": (partial(BOLT, eta=150), (366.6, 358.3, 278.7)),
}


class Cell(NamedTuple):
    ours: Result
    paper: float

    @property
    def agrees(self) -> bool:
        """Within the sampling error of both means, at 95% for the whole table at once."""
        spread = self.ours.total_reward.std(ddof=1)
        error = spread * math.sqrt(1 / PAPER_TRIALS + 1 / len(self.ours.total_reward))
        limit = NormalDist().inv_cdf(1 - 0.025 / (len(ROWS) * len(PRIORS)))
        return bool(abs(self.ours.mean - self.paper) <= limit * error)

    def __str__(self) -> str:
        return (
            f"{self.ours.mean:.1f} +/-{_margin(self):.1f} ({self.paper}){'*' * (not self.agrees)}"
        )


def table(trials: int = TRIALS) -> dict[tuple[str, str], Cell]:
    chain = import_module("causalbrl.models.chain")
    world, cells = chain.world(), {}
    for column, name in enumerate(PRIORS):
        prior = chain.prior(name)
        for row, (new_agent, published) in ROWS.items():
            with warnings.catch_warnings(action="ignore", category=CausalBRLWarning):
                agent = new_agent(prior, chain.reward)  # the paper runs BEB where it is EXPLOIT
            result = run(agent, world, steps=1000, trials=trials, seed=0)
            cells[row, name] = Cell(result, published[column])
    return cells


def show(figure: Figure, trials: int = TRIALS) -> None:
    cells = table(trials)
    print(f"Ours, with a 95% interval from {trials:,} trials, and the paper's in brackets.\n")
    print(f"{'':14}" + "".join(f"{name.title():24}" for name in PRIORS).rstrip())
    for row in ROWS:
        print(f"{row:14}" + "".join(f"{cells[row, name]!s:24}" for name in PRIORS).rstrip())
    agreeing = sum(cell.agrees for cell in cells.values())
    print(f"\n{agreeing} of {len(cells)} cells agree within sampling error; * marks the others.")

    axes = figure.subplots(1, len(PRIORS), sharey=True)
    for ax, name in zip(axes, PRIORS, strict=True):
        column = [cells[row, name] for row in ROWS]
        means, margins = [cell.ours.mean for cell in column], [_margin(cell) for cell in column]
        ours = ax.errorbar(means, list(ROWS), xerr=margins, fmt="o", color=BLUE, capsize=3)
        paper = ax.plot([cell.paper for cell in column], list(ROWS), "x", color=RUST, ms=10)
        ax.set(title=f"{name.title()} prior", xlabel="total reward", xlim=(150, 385))
        ax.grid(axis="y", alpha=0.3)
    axes[0].invert_yaxis()
    axes[0].legend([ours, paper[0]], ["ours, with 95% interval", "the paper's"], loc="center left")


def _margin(cell: Cell) -> float:
    return cell.ours.confidence_interval()[1] - cell.ours.mean
