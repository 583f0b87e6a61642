"""BayesDTR against PSDTR in the hard cases. Run it as `python -m benchmarks.regret`."""

import numpy as np
from causalbrl.models import random_dtr

from causalbrl.reproduce.dtr import regrets

PAIR = "BayesDTR", "PSDTR"
CASES = {
    "300 episodes": {"episodes": 300},
    "1,000 episodes": {"episodes": 1000},
    "200 records": {"records": 200},
    "Three stages": {"shape": {"stages": 3}},
    "A continuous outcome": {"shape": {"continuous": True}},
}


def both(family: str, count: int, shape: dict | None = None, **settings: int) -> list[np.ndarray]:
    shape = shape or {}
    models = (random_dtr.scm(family, seed, **shape) for seed in range(count))
    results = regrets(random_dtr.dtr(family, **shape), models, PAIR, checkpoints=1, **settings)
    return [results[name].regret for name in PAIR]


def ratios(families: tuple[str, ...], count: int = 400) -> None:
    print(f"| Times BayesDTR's regret | {' | '.join(families)} | Geometric mean |")
    print("|---|--:|--:|--:|--:|")
    rivals, rows = ("UCc-DTR", "PSDTR"), []
    for family in families:
        models = (random_dtr.scm(family, seed) for seed in range(count))
        results = regrets(random_dtr.dtr(family), models, ["BayesDTR", *rivals], checkpoints=1)
        rows.append([results[name].mean / results["BayesDTR"].mean for name in rivals])
    for name, own in zip(rivals, np.transpose(rows), strict=True):
        cells = [f"{ratio:.2f}" for ratio in (*own, np.exp(np.log(own).mean()))]
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    families = "binary", "strong", "ternary"
    ratios(families)
    print()
    print(f"| Mean regret, {' : '.join(PAIR)} | {' | '.join(families)} |\n|---|--:|--:|--:|")
    for case, settings in CASES.items():
        cells = [
            " : ".join(f"{own.mean():.1f}" for own in both(f, 100, **settings)) for f in families
        ]
        print(f"| {case} | {' | '.join(cells)} |", flush=True)
    print("\n| Misleading records | Mean | Median | 99th percentile |\n|---|--:|--:|--:|")
    for name, own in zip(PAIR, both("misleading", 1000, episodes=100_000), strict=True):
        print(
            f"| {name} | {own.mean():.0f} | {np.median(own):.0f} | {np.percentile(own, 99):.0f} |"
        )


if __name__ == "__main__":
    main()
