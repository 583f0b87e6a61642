"""Structural causal models: a Pyro program, with the diagram that it must obey."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import networkx as nx
import numpy as np
import pandas as pd

from causalbrl.causal.diagram import CausalDiagram
from causalbrl.causal.evaluation import Evaluator
from causalbrl.causal.mechanisms import Node
from causalbrl.causal.outcome import Outcome
from causalbrl.causal.parsing import parse_query
from causalbrl.causal.population import draw_units
from causalbrl.causal.rules import Rules, check_rules
from causalbrl.errors import ModelError, listing
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.value import Value
from causalbrl.records.frames import check_sample_size
from causalbrl.records.levels import Label


class Design(Protocol):
    """What a model needs of a `cb.DTR`, which is defined in a higher layer."""

    def seen_before(self, treatment: str) -> list[str]: ...
    def outcome_in(self, scm: "SCM") -> Outcome: ...
    def best_regime_in(self, scm: "SCM", draws: int | None) -> Any: ...


class SCM:
    """A program with one `pyro.sample` or `pyro.deterministic` site for each node of a diagram.

    The program describes one unit, in tensor operations or plain Python. It is refused if it uses
    an edge that the diagram lacks. `levels` names a variable's values 0, 1, ...

    >>> import pyro, pyro.distributions as dist
    >>> def clinic():
    ...     frail = pyro.sample("U", dist.Bernoulli(0.5))
    ...     treated = pyro.sample("X", dist.Bernoulli(0.9 if frail else 0.1))
    ...     pyro.sample("Y", dist.Bernoulli(0.7 + 0.2 * treated - 0.5 * frail))
    >>> scm = cb.SCM(clinic, cb.CausalDiagram.parse("X -> Y, X <-> Y"))
    >>> round(scm.evaluate("P(Y=1 | X=1)"), 4), round(scm.evaluate("P(Y=1 | do(X=1))"), 4)
    (0.45, 0.65)
    """

    def __init__(
        self,
        program: Callable[[], Any],
        diagram: CausalDiagram | str,
        levels: Mapping[str, Iterable[Label]] | None = None,
    ) -> None:
        diagram = CausalDiagram.of(diagram)
        from causalbrl.causal.checking import check_program

        self.program, self.diagram = program, diagram
        self.mechanisms = check_program(program, diagram, levels or {})
        self.observed = tuple(name for name in self.mechanisms.nodes if name in diagram.observed)

    @property
    def levels(self) -> dict[str, list[Label]]:
        """The values of each observed variable that has finitely many."""
        found = {name: self.mechanisms.nodes[name].levels for name in self.observed}
        return {name: list(levels.labels) for name, levels in found.items() if levels is not None}

    def sample(
        self, size: int, seed: int | None = None, *, do: Mapping[str, Label] | None = None
    ) -> pd.DataFrame:
        """Records of the observed variables, optionally under an intervention such as {"X": 1}."""
        size, model = arguments.whole("size", size), self.mechanisms
        check_sample_size(size, len(model.nodes))
        forced = {name: model.node(name).value_of(label) for name, label in (do or {}).items()}
        units = draw_units(model, size, forced, seed)
        return pd.DataFrame({n: _column(model.nodes[n], units.column(n)) for n in self.observed})

    def evaluate(self, query: str, *, draws: int | None = None, seed: int | None = None) -> Value:
        """The true value of a query such as "E(Y | do(X=1)) - E(Y | do(X=0))".

        It is exact unless a continuous variable must be integrated out; then `.error` says how far
        off it may be, and more `draws` shrink that. Without a seed the same points serve each time.
        """
        return Evaluator(self.mechanisms, draws, seed).query(parse_query(query))

    def value(
        self,
        regime: Rules,
        outcome: "str | Design | None" = None,
        *,
        draws: int | None = None,
        seed: int | None = None,
    ) -> Value:
        """The true mean outcome when treatments follow `regime`.

        `outcome` is a name or a DTR. By default it is that of the regime's own DTR, or else the one
        observed variable that follows from the treatments and affects nothing further.
        """
        check_rules(regime, self.observed)
        outcome = outcome or getattr(regime, "dtr", None) or self._final_variable(regime)
        if isinstance(outcome, str):
            seen = {name: list(self.observed[: self.observed.index(name)]) for name in regime}
            names = self.mechanisms.node(outcome).names
            scale = Outcome(outcome, names)
        else:
            seen = {name: outcome.seen_before(name) for name in regime}
            scale = outcome.outcome_in(self)
        value = Evaluator(self.mechanisms, draws, seed).regime(regime, scale, seen)
        return Value(value, value.error, scale.mean * scale.is_text)

    def best_regime(self, dtr: Design, *, draws: int | None = None) -> Any:
        """The `cb.Regime` with the best true value among those that see what `dtr` allows."""
        if not hasattr(dtr, "best_regime_in"):
            raise ModelError(f"best_regime takes a cb.DTR, not {type(dtr).__name__}.")
        return dtr.best_regime_in(self, draws)

    def _final_variable(self, regime: Rules) -> str:
        graph, observed = self.diagram.graph, set(self.observed)
        affected = set().union(*(nx.descendants(graph, name) for name in regime)) - set(regime)
        final = [
            name
            for name in self.observed
            if name in affected and not nx.descendants(graph, name) & observed
        ]
        if len(final) != 1:
            raise ModelError(f"Name the outcome, with outcome=: {listing(final or self.observed)}.")
        return final[0]

    def __repr__(self) -> str:
        hidden = [name for name in self.mechanisms.nodes if name not in self.observed]
        return f"SCM(observed={list(self.observed)}, latent={hidden})"


def _column(node: Node, values: Floats) -> Any:
    if node.names is None:
        return node.labels_of(values)
    labels = pd.Series(node.labels_of(np.arange(float(len(node.names)))))  # typed once, not by row
    return labels.take(values.astype(np.intp)).reset_index(drop=True)
