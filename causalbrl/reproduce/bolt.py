"""Section 6 of Araya-López, Thomas and Buffet (2012): its table, its figures and its remarks."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from causalbrl import plots
from causalbrl.demo import chain as table_one
from causalbrl.experiments.running import run
from causalbrl.experiments.sweeping import sweep
from causalbrl.mdp.agents.beb import BEB
from causalbrl.mdp.agents.bolt import BOLT
from causalbrl.mdp.agents.boss import BOSS
from causalbrl.mdp.agents.exploit import Exploit
from causalbrl.numerics import arguments

FINE = [0.1, 0.3, 0.5, 0.9, 1, 1.5, 2, 3, 4, 5, 6, 7, 8, 9, 10]
COARSE: list[float] = [1, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100]
EPSILONS = [0.0, 0.01, 0.05, 0.1, 0.2]
# Table 1 quotes these two rows from earlier papers.
BEETLE, PUBLISHED_BOSS = (365.0, 364.8, 175.4), (365.7, 365.1, 300.3)
PUBLISHED_MAZE = {"BOLT": (2.0, -0.455), "EXPLOIT": (None, -0.590), "BEB": (0.9, -2.127)}


class Setting(NamedTuple):
    prior: Any
    rewards: Any
    world: Any
    steps: int
    trials: int

    def swept(self, values: list[float]) -> Any:
        """BOLT and BEB at each value, and EXPLOIT first, for them to be compared with."""
        agents = {
            "EXPLOIT": Exploit(self.prior, self.rewards),
            "BOLT": partial(BOLT, self.prior, self.rewards),
            "BEB": partial(BEB, self.prior, self.rewards),
        }
        return self._table(agents, {"eta": values, "beta": values})

    def wandering(self) -> Any:
        return self._table(partial(Exploit, self.prior, self.rewards), {"epsilon": EPSILONS})

    def _table(self, agents: Any, grid: dict[str, list[float]]) -> Any:
        return sweep(agents, self.world, grid, steps=self.steps, trials=self.trials, seed=0)


def redraw(folder: Path, trials: int | None = None) -> None:
    trials = None if trials is None else arguments.whole("--trials", trials, 2)
    chain, paint, maze = (
        import_module(f"causalbrl.models.{name}")
        for name in ("chain", "paint_polish", "marble_maze")
    )
    short = 150, trials or 300
    settings = {
        "Chain": Setting(chain.prior("full"), chain.reward, chain.world(), *short),
        "Paint/Polish": Setting(paint.prior(), paint.reward, paint.world(), *short),
        "Marble Maze": Setting(maze.prior(), maze.reward, maze.world(), 100, trials or 100),
    }
    _table_one(folder, chain, trials or table_one.PAPER_TRIALS)
    _figure(folder / "figure2.png", "Figure 2: Chain, Full prior", settings["Chain"])
    structured = _figure(
        folder / "figure3.png", "Figure 3: Paint/Polish, structured prior", settings["Paint/Polish"]
    )
    _maze(folder / "marble_maze.png", settings["Marble Maze"])

    _heading("The paper's remarks")
    _slip_remarks(chain, settings["Chain"])
    for name, setting in settings.items():
        table = setting.wandering()
        best = table.iloc[1:].sort_values("mean").iloc[-1]
        _remark(
            f"On {name}, EXPLOIT beats its epsilon-greedy variant",
            _verdict(-best["difference_high"], -best["difference_low"]),
            f"the best epsilon, {best['epsilon']:g}, gains {_gain(best)}",
        )
    flat = settings["Paint/Polish"]._replace(prior=paint.flat_prior()).swept(FINE + COARSE[3:])
    _paint_remarks(structured, flat)


def _heading(text: str) -> None:
    print(f"\n{text}\n{'=' * len(text)}", flush=True)


def _save(figure: Figure, path: Path, title: str) -> None:
    figure.suptitle(title)
    figure.savefig(path, dpi=120)
    print(f"Plot: {path}", flush=True)


def _table_one(folder: Path, chain: Any, trials: int) -> None:
    _heading("Table 1: Chain")
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    table_one.show(figure, trials)
    agents = (BOSS(chain.prior(name), chain.reward) for name in table_one.PRIORS)
    results = (run(agent, chain.world(), 1000, trials, seed=0) for agent in agents)
    cells = map(table_one.Cell, results, PUBLISHED_BOSS)
    print(f"\n{'BOSS':14}" + "".join(f"{cell!s:24}" for cell in cells).rstrip())
    print(f"{'BEETLE':14}" + "".join(f"{f'({mean})':24}" for mean in BEETLE).rstrip())
    print("The paper quotes these two from earlier work. BEETLE is not run here.")
    _save(figure, folder / "table1.png", table_one.TITLE)


def _figure(path: Path, title: str, setting: Setting) -> Any:
    _heading(title)
    table = setting.swept(FINE + COARSE[3:])
    value = table[["eta", "beta"]].max(axis=1)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    for ax, values in zip(figure.subplots(1, 2), (COARSE, FINE), strict=True):
        shown = value.isna() | value.between(values[0], values[-1])
        plots.sweep(table[shown], "eta", "beta", ax=ax)
    print(f"EXPLOIT earns {table['mean'][0]:.1f} in {setting.steps} steps.")
    for name in "BOLT", "BEB":
        best, last = _best(table, name), table[table["agent"] == name].iloc[-1]
        print(
            f"{name} earns {best['mean']:.1f} at {_value(best):g}, and {last['mean']:.1f} at 100."
        )
    _save(figure, path, f"{title}; {setting.trials} trials, with 95% intervals")
    return table


def _maze(path: Path, setting: Setting) -> None:
    _heading("Marble Maze")
    table = setting.swept(FINE)
    print(f"Reward in {setting.steps} steps. The paper's protocol is not given, so compare orders.")
    for name, (value, published) in PUBLISHED_MAZE.items():
        rows, best = table[table["agent"] == name], _best(table, name)
        same = rows.iloc[0 if value is None else FINE.index(value)]
        line = f"{name if value is None else f'{name} at {value:g}':12}{same['mean']:6.2f}"
        line += f" +/-{same['high'] - same['mean']:.2f} ({published})"
        print(line if value is None else f"{line}; at best {best['mean']:.2f}, at {_value(best):g}")
    figure = Figure(figsize=(6, 4.2), layout="constrained")
    plots.sweep(table, "eta", "beta", ax=figure.subplots())
    _save(figure, path, f"Marble Maze; {setting.trials} trials, with 95% intervals")


def _best(table: Any, name: str) -> Any:
    return table[table["agent"] == name].sort_values("mean").iloc[-1]


def _value(row: Any) -> float:
    return float(row[["eta", "beta"]].dropna().max())


def _gain(row: Any) -> str:
    return f"{row['difference']:+.2f} +/-{row['difference_high'] - row['difference']:.2f}"


def _fall(table: Any, name: str) -> float:
    """From the best value of the parameter to its last."""
    return float(_best(table, name)["mean"] - table[table["agent"] == name]["mean"].iloc[-1])


def _verdict(low: float, high: float) -> str:
    """Of a claim that something is positive, given its interval."""
    return "holds" if low > 0 else "fails" if high < 0 else "unclear"


def _margin(*tables: Any) -> float:
    """Roughly, that of a difference between rows of these tables."""
    return float(sum(2 * ((t["high"] - t["mean"]) ** 2).median() for t in tables) ** 0.5)


def _remark(claim: str, verdict: str, evidence: str) -> None:
    print(f"{verdict:8}{claim}:\n{'':8}{evidence}.", flush=True)


def _exceeds(claim: str, more: float, less: float, margin: float, evidence: str) -> None:
    verdict = _verdict(more - less - margin, more - less + margin)
    _remark(claim, verdict, f"{evidence} {more:.1f} against {less:.1f}")


def _slip_remarks(chain: Any, setting: Setting) -> None:
    rare, usual, even = (
        setting._replace(world=chain.world(slip)).swept(COARSE) for slip in (0.01, 0.2, 0.5)
    )
    claim = "With a slip near 0, BEB falls further as beta grows"
    _exceeds(
        claim, _fall(rare, "BEB"), _fall(usual, "BEB"), _margin(rare, usual), "at 0.01 and 0.2,"
    )
    fall, best = _fall(rare, "BOLT"), _best(rare, "BOLT")["mean"]
    _remark(
        "With a slip near 0, BOLT is almost constant in eta (within a tenth)",
        _verdict(0.1 * best - fall - _margin(rare), 0.1 * best - fall + _margin(rare)),
        f"it falls by {fall:.1f} from {best:.1f}",
    )
    gap = even["difference"].abs().max()
    _remark(
        "With a slip of 0.5, the agents are almost the same (within a tenth)",
        "holds" if gap < 0.1 * even["mean"][0] else "fails",
        f"they differ by at most {gap:.1f} in {even['mean'][0]:.1f}",
    )


def _paint_remarks(structured: Any, flat: Any) -> None:
    one, both = _margin(structured), _margin(structured, flat)
    bolt, beb = (_best(structured, name)["mean"] for name in ("BOLT", "BEB"))
    _exceeds("On Paint/Polish, the best eta beats the best beta", bolt, beb, one, "they earn")
    falls = _fall(structured, "BEB"), _fall(structured, "BOLT")
    _exceeds("There, BEB falls further than BOLT", *falls, one, "they fall by")
    bests = structured["mean"].max(), flat["mean"].max()
    _exceeds("The structured prior beats the flat one", *bests, both, "at best they earn")
    claim = "Too much optimism costs BEB more under the structured prior than under the flat one"
    _exceeds(claim, falls[0], _fall(flat, "BEB"), both, "it falls by")
    claim = "Under the flat prior, as on Chain, BEB falls further than BOLT"
    _exceeds(claim, _fall(flat, "BEB"), _fall(flat, "BOLT"), _margin(flat), "they fall by")
