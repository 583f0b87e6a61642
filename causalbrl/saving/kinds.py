"""`save` and `load`, and the kinds of thing that they take."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from causalbrl.dtr.bounds import DTRBounds
from causalbrl.dtr.design import DTR
from causalbrl.dtr.estimation.learning import FittedRegime
from causalbrl.dtr.regime import Regime
from causalbrl.errors import CausalBRLError, DataError, LimitError, ModelError
from causalbrl.mdp.agents.bayes_optimal import BayesOptimal
from causalbrl.mdp.cluster_prior import ClusterPrior
from causalbrl.mdp.confounding import MDPBounds
from causalbrl.mdp.flat_prior import FlatPrior
from causalbrl.mdp.model import MDP
from causalbrl.mdp.prior import MDPPrior
from causalbrl.saving import agents, designs, learners, priors, regimes, worlds
from causalbrl.saving.archive import Document, as_path, read_archive, write_archive
from causalbrl.saving.parts import Lacking, Loading, Part

FREE_BYTES, BYTES_A_BYTE = 2**28, 200  # what a file may have built


class Kind(NamedTuple):
    classes: tuple[type, ...]
    write: Callable[..., Document]
    read: Callable[[Part], Any]


KINDS = {
    "prior": Kind((MDPPrior, FlatPrior, ClusterPrior), priors.write_prior, priors.read_prior),
    "MDP": Kind((MDP,), worlds.write_world, worlds.read_world),
    "MDPBounds": Kind((MDPBounds,), worlds.write_mdp_bounds, worlds.read_mdp_bounds),
    "BayesOptimal": Kind((BayesOptimal,), agents.write_bayes_optimal, agents.read_bayes_optimal),
    "DTR": Kind((DTR,), designs.write_design, designs.read_design),
    "DTRBounds": Kind((DTRBounds,), designs.write_dtr_bounds, designs.read_dtr_bounds),
    "Regime": Kind((Regime,), regimes.write_regime, regimes.read_regime),
    "fitted regime": Kind((FittedRegime,), regimes.write_fitted, regimes.read_fitted),
    "rules": Kind((dict,), regimes.write_rules, regimes.read_rules),
    **{
        name: Kind((own,), agents.write_agent, agents.read_agent)
        for name, (own, _) in agents.AGENTS.items()
    },
    **{
        name: Kind((own,), learners.write_learner, learners.read_learner)
        for name, own in learners.LEARNERS.items()
    },
}
NAMES = {own: name for name, kind in KINDS.items() for own in kind.classes}


def save(thing: Any, path: str | os.PathLike[str], *, dtr: DTR | None = None) -> None:
    """Write a prior, agent, learner, regime, design, MDP or bounds to a file, atomically.

    A regime that you wrote with functions needs its `dtr`, and is saved as a table.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cb.save(cb.MDPPrior.flat(3, 1).update([0], [0], [2]), f"{folder}/posterior.cbrl")
    ...     cb.load(f"{folder}/posterior.cbrl").num_observations
    1.0
    """
    if isinstance(thing, str | os.PathLike):
        raise CausalBRLError("The path comes second: cb.save(thing, path).")
    target, document = as_path(path), write_thing(thing, dtr)
    try:  # now, and not months later when there is no other copy
        read_thing(Part(document, Loading(math.inf, **functions_of(thing))))
    except CausalBRLError as error:
        raise ModelError(f"This was not saved, because it could not be loaded: {error}") from error
    write_archive(document, target)


def load(
    path: str | os.PathLike[str],
    *,
    constraints: Callable[..., Any] | None = None,
    available: Mapping[str, Callable[..., Any]] | None = None,
    limited: bool = True,
) -> Any:
    """Read what `save` wrote. An agent or learner goes on exactly as the original would have.

    No code in the file is run. `constraints` and `available` hand back the functions that a file
    could not hold; it says so if it needs them. A small file that asks for much memory is refused,
    unless `limited` is False.

    >>> import tempfile
    >>> learner = cb.PSDTR(cb.DTR([([], "X")], "Y", levels={"X": ["a", "b"]}))
    >>> learner.observe({"X": "a", "Y": 1})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cb.save(learner, f"{folder}/trial.cbrl")
    ...     cb.load(f"{folder}/trial.cbrl")
    PSDTR(1 episodes)
    """
    if not isinstance(available, Mapping | None):
        raise CausalBRLError("available= takes a dict from treatments to functions.")
    document, size = read_archive(as_path(path))
    allowance = FREE_BYTES + BYTES_A_BYTE * size if limited else math.inf
    loading = Loading(allowance, constraints, available or {})
    try:
        thing = read_thing(Part(document, loading))
    except (Lacking, LimitError):
        raise
    except CausalBRLError as error:
        raise DataError(f"{path} cannot be loaded: {error}") from error
    handed = [f"available[{name!r}]" for name in loading.available]
    for name in handed + ["constraints"] * (constraints is not None):
        if name not in loading.used:
            raise CausalBRLError(f"{path} needs no {name}, and would ignore it. Leave it out.")
    return thing


def write_thing(thing: Any, dtr: DTR | None = None) -> Document:
    name = NAMES.get(type(thing))
    if name is None:
        raise ModelError(_why_not(thing))
    for method in ("act", "observe") if name != "rules" else ():
        if method in vars(thing):
            raise ModelError(f"This {name}'s {method} was replaced, and a file holds no code.")
    if not (dtr is None or (name == "rules" and isinstance(dtr, DTR))):
        raise CausalBRLError("dtr= takes a cb.DTR, and only with a regime that is a dict.")
    return {"kind": name, **KINDS[name].write(thing, *[dtr] * (name == "rules"))}


def functions_of(thing: Any) -> dict[str, Any]:
    """All that `load` might need handed back."""
    design = getattr(thing, "dtr", thing)
    available = design.available if isinstance(design, DTR) else {}
    return {"constraints": learners.constraints_of(thing), "available": available}


def read_thing(part: Part) -> Any:
    name = part.text("kind")
    if name not in KINDS:
        raise DataError(f"It holds a {name!r:.60}, which is not a thing that cb.load returns.")
    return KINDS[name].read(part)


def _why_not(thing: Any) -> str:
    name = type(thing).__name__
    if isinstance(thing, Mapping):
        return f"A {name} cannot be saved. If it is a regime, save dict(regime)."
    for base in (own for own in type(thing).__mro__ if own in NAMES):
        return (
            f"{name} is your own kind of {base.__name__}, and a file holds no code. Save what it "
            "has learned, such as its .posterior or .regime(), or let it hold a "
            f"{base.__name__} and save that."
        )
    return (
        f"A {name} cannot be saved. cb.save takes priors, built-in agents and learners, regimes, "
        "a DTR, an MDP, and what mdp_bounds or dtr_bounds (without gamma) gives. Results convert "
        "with to_frame()."
    )
