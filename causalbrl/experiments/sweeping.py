"""`sweep`: many agents and settings, on the same random numbers."""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from causalbrl.errors import CausalBRLError, LimitError
from causalbrl.experiments.interrupts import heeding_ctrl_c
from causalbrl.experiments.results import Result
from causalbrl.experiments.running import known_world, run
from causalbrl.numerics import arguments
from causalbrl.numerics.seeds import generator

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 1_000_000
ENDS = ("mean", "low", "high")
DIFFERENCES = ("difference", "difference_low", "difference_high")


@heeding_ctrl_c()
def sweep(
    agents: Any,
    world: Any,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    trials: int = 100,
    seed: int | None = None,
    workers: int | None = None,
    level: float = 0.95,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> "pd.DataFrame":
    """Run each agent at each setting, and return one row for each.

    `agents` maps names to agents, or to functions that make them; one alone will do. A function is
    called with every combination of those parameters in `grid` that it takes. Trial i of every row
    meets the same luck in the world.

    `mean`, `low` and `high` are the total reward (for a learner, the regret) and its interval at
    `level`. The `difference` columns compare each row with the first, trial by trial.

    `checkpoint` names a folder that keeps each finished row, so that the same call resumes after an
    interruption. A row is reused only for the same agent, world, seed and sizes.

    >>> from functools import partial
    >>> from causalbrl.models import chain
    >>> bolt = partial(cb.BOLT, chain.prior("full"), chain.reward)
    >>> table = cb.sweep(bolt, chain.world(), {"eta": [1, 100]}, steps=1000, seed=0)
    >>> table[["agent", "eta", "trials"]]
      agent  eta  trials
    0  BOLT    1     100
    1  BOLT  100     100
    """
    import pandas as pd

    level = arguments.real("level", level, 0, 1, strict=True)
    values = _checked_grid({} if grid is None else grid)
    cells = _cells(agents if isinstance(agents, Mapping) else {_name(agents): agents}, values)
    run_row: Callable[..., Any] = run
    if checkpoint is not None:
        from causalbrl.experiments.resuming import Checkpoint

        run_row = Checkpoint(checkpoint, seed).run
    seed = int(generator(None).integers(2**63)) if seed is None else seed
    world, rows, first = known_world(world), [], None
    shared = {"episodes": episodes, "checkpoints": 1, "progress": progress}
    for name, settings, make in cells:
        result = run_row(make(**settings), world, steps, trials, seed, workers, **shared)
        first = result if first is None else first
        gap = result.curve - first.curve
        paired = Result(gap[:, -1], gap, result.checkpoints)
        row = {"agent": name, **settings, "trials": len(gap)}
        for columns, own in (ENDS, result), (DIFFERENCES, paired):
            row |= zip(columns, (own.mean, *own.confidence_interval(level)), strict=True)
        rows.append(row)
    table = pd.DataFrame(rows, columns=["agent", *values, *ENDS, *DIFFERENCES, "trials"])
    table.attrs["measure"] = result.measure
    return table


def _name(agent: Any) -> str:
    named = getattr(agent, "func", agent)
    return getattr(named, "__name__", type(named).__name__)


def _checked_grid(grid: Any) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        raise CausalBRLError('The grid is a dict of lists, such as {"eta": [1, 7]}.')
    values = {}
    for name, listed in grid.items():
        is_list = isinstance(listed, Iterable) and not isinstance(listed, str)
        values[name] = list(islice(listed, MOST_ROWS + 1)) if is_list else []
        if not values[name]:
            raise CausalBRLError(f"The grid needs a list of values for {name!r}, not {listed!r}.")
        if name in ("agent", "trials", *ENDS, *DIFFERENCES):
            raise CausalBRLError(f"{name!r} is a column of the result. Rename that parameter.")
    return values


def _cells(
    agents: Mapping[Any, Any], grid: dict[str, list[Any]]
) -> list[tuple[Any, dict[str, Any], Callable[..., Any]]]:
    cells: list[tuple[Any, dict[str, Any], Callable[..., Any]]] = []
    for name, given in agents.items():
        is_made = hasattr(given, "act") and not isinstance(given, type)
        if not (is_made or callable(given)):
            raise CausalBRLError(f"{name!r} must be an agent, or a function that makes one.")
        make = (lambda agent=given: agent) if is_made else given
        takes = {} if is_made else inspect.signature(make).parameters
        takes_all = any(own.kind is own.VAR_KEYWORD for own in takes.values())
        own = [parameter for parameter in grid if takes_all or parameter in takes]
        if len(cells) + math.prod(len(grid[parameter]) for parameter in own) > MOST_ROWS:
            raise LimitError(
                f"The grid passes the limit of {MOST_ROWS:,} rows. Sweep fewer values."
            )
        for values in product(*(grid[parameter] for parameter in own)):
            cells.append((name, dict(zip(own, values, strict=True)), make))
    if not cells:
        raise CausalBRLError("There are no agents to sweep.")
    for parameter in grid:
        if not any(parameter in settings for _, settings, _ in cells):
            raise CausalBRLError(
                f"No agent takes the grid's {parameter!r}. Pass a function that makes the agent, "
                "such as functools.partial(cb.BOLT, prior, rewards)."
            )
    return cells
