"""Decide well when the dynamics are unknown and the records are confounded.

Every public name is reached as `cb.<name>` after `import causalbrl as cb`, and is loaded on first
use, so the import itself is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from causalbrl.numerics import forking as _forking  # noqa: F401 (it must be watching before any fork)

__version__ = "0.2.0"

_HOMES = {
    "Answer": "causal.answer",
    "bounds": "causal.bounding.asking",
    "relax": "causal.bounding.asking",
    "Witness": "causal.bounding.witness",
    "CausalDiagram": "causal.diagram",
    "SCM": "causal.scm",
    "back_door": "dtr.backdoor",
    "DTRBounds": "dtr.bounds",
    "dtr_bounds": "dtr.bounds",
    "DTR": "dtr.design",
    "Estimate": "dtr.estimation.estimates",
    "Study": "dtr.estimation.study",
    "estimate": "dtr.estimation.study",
    "BayesDTR": "dtr.learners.bayes",
    "PSDTR": "dtr.learners.psdtr",
    "UniformDTR": "dtr.learners.psdtr",
    "UCDTR": "dtr.learners.ucdtr",
    "Regime": "dtr.regime",
    "GammaBounds": "dtr.sensitivity",
    "CausalBRLError": "errors",
    "CausalBRLWarning": "errors",
    "ContradictionError": "errors",
    "DataError": "errors",
    "LimitError": "errors",
    "ModelError": "errors",
    "RegretResult": "experiments.results",
    "Result": "experiments.results",
    "run": "experiments.running",
    "sweep": "experiments.sweeping",
    "BAMCP": "mdp.agents.bamcp",
    "BayesOptimal": "mdp.agents.bayes_optimal",
    "BEB": "mdp.agents.beb",
    "BOLT": "mdp.agents.bolt",
    "Boltzmann": "mdp.agents.boltzmann",
    "BOSS": "mdp.agents.boss",
    "Exploit": "mdp.agents.exploit",
    "MBIEEB": "mdp.agents.mbie",
    "PSRL": "mdp.agents.psrl",
    "RMax": "mdp.agents.rmax",
    "VarianceBonus": "mdp.agents.variance",
    "MDPBounds": "mdp.confounding",
    "mdp_bounds": "mdp.confounding",
    "MDP": "mdp.model",
    "MDPPrior": "mdp.prior",
    "Solution": "mdp.solving",
    "evaluate": "mdp.solving",
    "solve": "mdp.solving",
    "Value": "numerics.value",
    "binned": "records.bins",
    "read_records": "records.frames",
    "visits": "records.visits",
    "load": "saving.kinds",
    "save": "saving.kinds",
    "Transition": "tracing.transition",
}
_MODULES = ("datasets", "errors", "models", "plots", "queries", "theory")
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from causalbrl import datasets as datasets
    from causalbrl import plots as plots
    from causalbrl import queries as queries
    from causalbrl import theory as theory
    from causalbrl.causal.answer import Answer as Answer
    from causalbrl.causal.bounding.asking import bounds as bounds
    from causalbrl.causal.bounding.asking import relax as relax
    from causalbrl.causal.bounding.witness import Witness as Witness
    from causalbrl.causal.diagram import CausalDiagram as CausalDiagram
    from causalbrl.causal.scm import SCM as SCM
    from causalbrl.dtr.backdoor import back_door as back_door
    from causalbrl.dtr.bounds import DTRBounds as DTRBounds
    from causalbrl.dtr.bounds import dtr_bounds as dtr_bounds
    from causalbrl.dtr.design import DTR as DTR
    from causalbrl.dtr.estimation.estimates import Estimate as Estimate
    from causalbrl.dtr.estimation.study import Study as Study
    from causalbrl.dtr.estimation.study import estimate as estimate
    from causalbrl.dtr.learners.bayes import BayesDTR as BayesDTR
    from causalbrl.dtr.learners.psdtr import PSDTR as PSDTR
    from causalbrl.dtr.learners.psdtr import UniformDTR as UniformDTR
    from causalbrl.dtr.learners.ucdtr import UCDTR as UCDTR
    from causalbrl.dtr.regime import Regime as Regime
    from causalbrl.dtr.sensitivity import GammaBounds as GammaBounds
    from causalbrl.errors import CausalBRLError as CausalBRLError
    from causalbrl.errors import CausalBRLWarning as CausalBRLWarning
    from causalbrl.errors import ContradictionError as ContradictionError
    from causalbrl.errors import DataError as DataError
    from causalbrl.errors import LimitError as LimitError
    from causalbrl.errors import ModelError as ModelError
    from causalbrl.experiments.results import RegretResult as RegretResult
    from causalbrl.experiments.results import Result as Result
    from causalbrl.experiments.running import run as run
    from causalbrl.experiments.sweeping import sweep as sweep
    from causalbrl.mdp.agents.bamcp import BAMCP as BAMCP
    from causalbrl.mdp.agents.bayes_optimal import BayesOptimal as BayesOptimal
    from causalbrl.mdp.agents.beb import BEB as BEB
    from causalbrl.mdp.agents.bolt import BOLT as BOLT
    from causalbrl.mdp.agents.boltzmann import Boltzmann as Boltzmann
    from causalbrl.mdp.agents.boss import BOSS as BOSS
    from causalbrl.mdp.agents.exploit import Exploit as Exploit
    from causalbrl.mdp.agents.mbie import MBIEEB as MBIEEB
    from causalbrl.mdp.agents.psrl import PSRL as PSRL
    from causalbrl.mdp.agents.rmax import RMax as RMax
    from causalbrl.mdp.agents.variance import VarianceBonus as VarianceBonus
    from causalbrl.mdp.confounding import MDPBounds as MDPBounds
    from causalbrl.mdp.confounding import mdp_bounds as mdp_bounds
    from causalbrl.mdp.model import MDP as MDP
    from causalbrl.mdp.prior import MDPPrior as MDPPrior
    from causalbrl.mdp.solving import Solution as Solution
    from causalbrl.mdp.solving import evaluate as evaluate
    from causalbrl.mdp.solving import solve as solve
    from causalbrl.numerics.value import Value as Value
    from causalbrl.records.bins import binned as binned
    from causalbrl.records.frames import read_records as read_records
    from causalbrl.records.visits import visits as visits
    from causalbrl.saving.kinds import load as load
    from causalbrl.saving.kinds import save as save
    from causalbrl.tracing.transition import Transition as Transition
else:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
        globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES, "__version__"])
