"""How BOLT's default does beside the best tuned BEB or BOLT: `python -m benchmarks.tuning`.

The rival is chosen on one seed. Both are then measured on another, which played no part in
choosing the default either.
"""

import warnings
from functools import partial

import numpy as np

import causalbrl as cb
from benchmarks.problems import Problem, problems

VALUES = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100]
CHOOSING, MEASURING, TARGET = 1, 20_240_229, 0.95


def compare(problem: Problem) -> str:
    name, prior, rewards, world, steps, trials = problem
    agents = {agent: partial(agent, prior, rewards) for agent in (cb.BOLT, cb.BEB)}
    grid = {"eta": VALUES, "beta": VALUES}
    table = cb.sweep(agents, world, grid, steps=steps, trials=trials // 2, seed=CHOOSING, workers=1)
    best = table.loc[table["mean"].idxmax()]
    value = best[list(grid)].dropna().item()
    random, rival, ours = (
        cb.run(agent, world, steps, 5 * trials, MEASURING, workers=1).total_reward
        for agent in (
            cb.Exploit(prior, rewards, epsilon=1),
            agents[best["agent"]](value),
            cb.BOLT(prior, rewards),
        )
    )
    gained, possible = ours - random, rival - random
    share = gained.mean() / possible.mean()
    margin = 1.96 * (gained - share * possible).std(ddof=1) / np.sqrt(len(ours)) / possible.mean()
    cells = [
        name,
        f"{random.mean():.1f}",
        f"{best['agent'].__name__} {value:g}",
        f"{rival.mean():.1f}",
        f"{ours.mean():.1f}",
        f"{100 * share:.1f} ± {100 * margin:.1f}" + " MISSED" * bool(share < TARGET),
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore", cb.CausalBRLWarning)
    print("| Problem and prior | Random | Best tuned | Its reward | Default | % of the gain |")
    print("|---|--:|---|--:|--:|--:|")
    for problem in problems():
        print(compare(problem), flush=True)
