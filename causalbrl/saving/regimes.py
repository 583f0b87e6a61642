"""Regimes: tables of rules, fitted linear rules, and those that users write."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from causalbrl.causal.rules import check_rules
from causalbrl.dtr.design import DTR
from causalbrl.dtr.estimation.learning import FittedRegime, FittedRule
from causalbrl.dtr.estimation.nuisances import Features, Regression
from causalbrl.dtr.regime import Regime
from causalbrl.errors import ModelError
from causalbrl.numerics.arrays import Floats
from causalbrl.records.levels import Levels
from causalbrl.saving import lookups
from causalbrl.saving.archive import Document
from causalbrl.saving.designs import read_design, write_design
from causalbrl.saving.parts import Part

LINEAR = ("ElasticNet", "Lasso", "LinearRegression", "Ridge")  # of scikit-learn


def write_regime(regime: Regime) -> Document:
    stages: list[Document] = [{"treatment": np.asarray(own)} for own in regime._choices]
    for stage, keys, order in zip(stages, regime._keys, regime._otherwise or [], strict=False):
        stage |= {"history": keys, "otherwise": np.array(order)}
    return {"design": write_design(regime.dtr), "stages": stages, "chosen_from": regime.chosen_from}


def read_regime(part: Part) -> Regime:
    dtr = read_design(part.part("design"))
    stages, arms = part.parts("stages", len(dtr.stages)), 1
    choices, keys, otherwise = [], [], []
    for stage, shape in zip(stages, dtr.coding().shapes, strict=True):
        nodes = arms * shape.states
        if stages[0].has("history"):
            keys.append(stage.codes("history", (None,), min(nodes, 2**63 - 1)))
            stage.check(np.diff(keys[-1]) > 0, "history", "rise")
            order = stage.codes("otherwise", (shape.treatments,), shape.treatments).tolist()
            stage.check(len(set(order)) == len(order), "otherwise", "list every treatment")
            otherwise.append(order)
            nodes = len(keys[-1])
        choices.append(stage.codes("treatment", (nodes,), shape.treatments))
        arms = nodes * shape.treatments
    return Regime(dtr, choices, keys or None, otherwise or None, _chosen_from(part))


def _chosen_from(part: Part) -> str | None:
    return part.text("chosen_from") if part.has("chosen_from") else None


def write_rules(rules: Mapping[str, Any], dtr: DTR | None) -> Document:
    if not (rules and all(isinstance(name, str) for name in rules)):
        raise ModelError("A dict is saved as a regime, which maps treatments' names to rules.")
    if dtr is not None:
        check_rules(rules, dtr.treatments)
    written = []
    for name, rule in rules.items():
        try:
            own = (
                {"lookup": lookups.write_lookup(rule, dtr, name, lookups.write_choice)}
                if callable(rule)
                else lookups.write_choice(rule)
            )
        except lookups.Untabulated as why:
            raise ModelError(
                f"The rule for {name} {why}, so it cannot be saved as a table. Pass dtr= with "
                "levels for all that the rule reads, or keep the rule in your code."
            ) from None
        written.append({"treatment": name, **own})
    return {"rules": written}


def read_rules(part: Part) -> dict[str, Any]:
    return {
        own.text("treatment"): lookups.read_lookup(own.part("lookup"), lookups.read_choice)
        if own.has("lookup")
        else lookups.read_choice(own)
        for own in part.parts("rules")
    }


@dataclass(frozen=True, eq=False)
class Line:
    """What is left of a fitted linear model."""

    coef_: Floats
    intercept_: float

    def predict(self, matrix: Floats) -> Floats:
        return matrix @ self.coef_ + self.intercept_


def write_fitted(regime: FittedRegime) -> Document:
    scales = regime[regime.dtr.treatments[0]].features.scales
    return {
        "design": write_design(regime.dtr),
        "chosen_from": regime.chosen_from,
        "scales": [
            {"centre": float(scales[name][0]), "spread": float(scales[name][1])}
            for name in dict.fromkeys(regime.dtr.continuous)
        ],
        "stages": [
            {
                "squares": rule.regression.squares,
                "shares": rule.shares,
                "lines": [_write_line(model) for model in rule.regression.models],
            }
            for rule in regime.values()
        ],
    }


def _write_line(model: Any) -> Document:
    if model is None:  # nobody received the treatment
        return {}
    kind = type(model)
    if not (kind is Line or (kind.__module__.startswith("sklearn.") and kind.__name__ in LINEAR)):
        raise ModelError(
            f"The regime's rules are fitted {kind.__name__} models, which only code can apply. "
            "Fit it with a linear outcome_model, or save what regime.recommend gives. With no "
            "continuous covariate, cb.save(dict(regime), path, dtr=regime.dtr) makes it a table."
        )
    return {"slopes": np.asarray(model.coef_), "intercept": float(model.intercept_)}


def read_fitted(part: Part) -> FittedRegime:
    dtr, features = read_design(part.part("design")), Features.__new__(Features)
    known, scales = dtr.levels, part.parts("scales", len(dtr.continuous))
    labelled = [name for name in dtr.variables[:-1] if name not in dtr.continuous]
    part.check(set(labelled) <= set(known), "design.levels", "cover all that is not continuous")
    features.dtr, features.levels = dtr, {name: Levels(name, known[name]) for name in labelled}
    features.scales = {
        name: (own.number("centre"), own.number("spread", 5e-324))
        for name, own in zip(dtr.continuous, scales, strict=True)
    }
    rules = []
    for stage, own in enumerate(part.parts("stages", len(dtr.stages))):
        seen, count = dtr.seen_before(dtr.treatments[stage]), len(known[dtr.treatments[stage]])
        nobody, squares = dict.fromkeys(seen, np.empty(0)), own.flag("squares")
        width = features.matrix(stage, nobody, 0, squares).shape[1]
        lines = [
            Line(line.floats("slopes", (width,)), line.number("intercept")) if line.fields else None
            for line in own.parts("lines", count)
        ]
        shares = own.floats("shares", (count,), 0, 1 + 1e-9)
        rules.append(FittedRule(stage, features, Regression(lines, squares), shares))
    return FittedRegime(dtr, rules, _chosen_from(part))
