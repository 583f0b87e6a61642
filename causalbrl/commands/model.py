"""A module of the zoo or a user's own file, and agents that are made for it by name."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

from causalbrl.errors import CausalBRLError, suggestion

ZOO = "causalbrl.models"
AGENTS = (
    *("BOLT", "BEB", "Exploit", "BOSS", "PSRL", "BAMCP", "BayesOptimal"),
    *("Boltzmann", "MBIEEB", "RMax", "VarianceBonus"),
)
LEARNERS = ("BayesDTR", "UCDTR", "PSDTR", "UniformDTR")


def load_module(name: str) -> ModuleType:
    if not name.endswith(".py"):
        known = [module.name for module in pkgutil.iter_modules(import_module(ZOO).__path__)]
        if name not in known:
            raise CausalBRLError(
                f"{name!r} is not a .py file, nor one of the zoo's {', '.join(known)}."
            )
        return import_module(f"{ZOO}.{name}")
    if not (path := Path(name).resolve()).is_file():
        raise CausalBRLError(f"There is no file {name!r}.")
    sys.path.insert(0, str(path.parent))  # as when Python runs it
    spec: Any = util.spec_from_file_location("causalbrl_model", path)
    sys.modules[spec.name] = module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Model:
    """A setting goes to every function, the model's or an agent's, with such a parameter."""

    def __init__(
        self, module: ModuleType, settings: Mapping[str, Any], records: int, seed: int
    ) -> None:
        self.module, self.settings, self.size, self.seed = module, settings, records, seed
        self.name, self.is_causal = Path(str(module.__file__)).name, not hasattr(module, "world")
        if self.is_causal and not hasattr(module, "scm"):
            raise CausalBRLError(
                f"{self.name} must define world() and prior(), or scm() and dtr()."
            )
        self._offered: set[str] = set()
        self._prior = cache(self._named_prior)

    @cached_property
    def world(self) -> Any:
        return self._call("scm" if self.is_causal else "world")

    def maker(self, name: str) -> tuple[str, Callable[..., Any]]:
        """An agent's proper name, and a function of its own parameters that makes it."""
        known = LEARNERS if self.is_causal else AGENTS
        proper = {own.casefold(): own for own in known}.get(name.casefold(), name)
        if callable(getattr(self.module, name, None)):
            kind = getattr(self.module, proper := name)
        elif proper in known:
            kind = getattr(import_module("causalbrl"), proper)
        else:
            raise CausalBRLError(
                f"{name!r} cannot be run on {self.name}. {suggestion(name, known)}"
            )
        takes = inspect.signature(kind)
        self._offered |= takes.parameters.keys()

        def make(**swept: Any) -> Any:
            given = {n: v for n, v in {**self.settings, **swept}.items() if n in takes.parameters}
            return self._apply(proper, kind, given | self._parts(takes, given.get("prior")))

        make.__signature__ = takes  # type: ignore[attr-defined]
        return proper, make

    def check_settings_were_used(self) -> None:
        for name in self.settings.keys() - self._offered:
            raise CausalBRLError(
                f"Nothing takes the setting {name!r}. {suggestion(name, sorted(self._offered))}"
            )

    def _parts(self, takes: inspect.Signature, prior: Any) -> dict[str, Any]:
        parts: dict[str, Callable[[], Any]] = {
            "prior": lambda: self._prior(prior),
            "rewards": lambda: self._rewards,
        }
        if self.is_causal:
            parts = {"dtr": lambda: self._dtr}
        if self.is_causal and self.size:
            parts |= {"records": lambda: self._records, "bounds": lambda: self._bounds}
        return {name: make() for name, make in parts.items() if name in takes.parameters}

    def _named_prior(self, name: str | None) -> Any:
        if name is None:
            return self._call("prior")
        if hasattr(self.module, f"{name}_prior"):
            return self._call(f"{name}_prior")
        if "name" in inspect.signature(self._function("prior")).parameters:
            return self._call("prior", name=name)
        others = [own[:-6] for own in vars(self.module) if own.endswith("_prior")]
        raise CausalBRLError(
            f"{self.name} has no other prior {name!r}: it defines no {name}_prior(). "
            + (suggestion(name, others) if others else "")
        )

    @cached_property
    def _rewards(self) -> Any:
        if callable(getattr(self.module, "rewards", None)):
            return self._call("rewards")
        return getattr(self.module, "rewards", getattr(self.module, "reward", None))

    @cached_property
    def _dtr(self) -> Any:
        return self._call("dtr")

    @cached_property
    def _records(self) -> Any:
        return self.world.sample(self.size, seed=self.seed)

    @cached_property
    def _bounds(self) -> Any:
        from causalbrl.dtr.bounds import dtr_bounds

        return dtr_bounds(self._dtr, self._records)

    def _function(self, name: str) -> Callable[..., Any]:
        if not callable(function := getattr(self.module, name, None)):
            raise CausalBRLError(f"{self.name} must define a function {name}().")
        return function

    def _call(self, called: str, /, **given: Any) -> Any:
        takes = inspect.signature(function := self._function(called)).parameters
        self._offered |= takes.keys()
        own = {n: v for n, v in {"seed": self.seed, **self.settings}.items() if n in takes}
        return self._apply(f"{called}() in {self.name}", function, own | given)

    def _apply(self, what: str, function: Callable[..., Any], given: dict[str, Any]) -> Any:
        for own in inspect.signature(function).parameters.values():
            is_needed = own.default is own.empty and "VAR" not in own.kind.name
            if is_needed and own.name not in given:
                way = "--prior NAME" if own.name == "name" else f"--set {own.name}=VALUE"
                raise CausalBRLError(f"{what} needs its {own.name!r}: give {way}.")
        return function(**given)
