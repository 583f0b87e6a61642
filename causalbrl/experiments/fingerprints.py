"""A digest of agents and worlds that is the same in every process, and differs if they do.

What `save` takes counts by its saved form. Anything else counts by its state and, unless it comes
from a library, by its code and all that the code refers to.
"""

import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from causalbrl.errors import ModelError
from causalbrl.saving.archive import flattened
from causalbrl.saving.kinds import NAMES, functions_of, write_thing

LIBRARIES = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
# Python's own notes on a class, some of which it adds later.
NOTES = {"__dict__", "__doc__", "__weakref__", "__slotnames__", "__annotations__", "_abc_impl"}
NOTES |= {"__firstlineno__", "__dataclass_fields__", "__dataclass_params__"}


def fingerprint(thing: Any) -> str:
    try:
        return _Walk().digest(thing).hex()
    except (TypeError, RecursionError) as error:
        raise ModelError(
            f"A checkpoint must be able to tell this agent or world from any other, but cannot "
            f"read all that it holds or refers to: {error}. Remove that, or checkpoint=."
        ) from error


class _Walk:
    def __init__(self) -> None:
        self.met: dict[int, tuple[int, Any]] = {}  # holding them keeps their ids from being reused

    def digest(self, thing: Any) -> bytes:
        kind = type(thing)
        if kind is bytes:
            data = thing
        elif thing is None or thing is ... or kind in (bool, int, float, complex, str):
            data = repr(thing).encode()
        elif kind is tuple:
            data = b"".join(map(self.digest, thing))
        elif kind in (set, frozenset):
            data = b"".join(sorted(_Walk().digest(item) for item in thing))
        elif id(thing) in self.met:
            data = b"as number %d" % self.met[id(thing)][0]
        else:
            self.met[id(thing)] = len(self.met), thing
            data = self.digest(_contents(thing))
        name = "" if kind in NAMES and kind is not dict else kind.__name__
        return hashlib.sha256(name.encode() + b":" + data).digest()


def _contents(thing: Any) -> tuple[Any, ...]:
    kind = type(thing)
    if kind is list:
        return tuple(thing)
    if kind in (dict, MappingProxyType):
        return tuple(thing.items())
    if kind is np.ndarray:
        items = tuple(thing.flat) if thing.dtype.hasobject else thing.tobytes()
        return str(thing.dtype), thing.shape, items
    if kind in NAMES:
        try:
            return *flattened(write_thing(thing)).values(), *functions_of(thing).values()
        except ModelError:  # such as for its labels
            pass
    if kind.__module__.startswith("torch") and hasattr(thing, "detach"):  # pickles hold addresses
        return (thing.detach().cpu().numpy(),)
    if (code := _code_of(thing)) is not None:
        return code
    reduced = thing.__reduce_ex__(4)
    if isinstance(reduced, str):
        return getattr(thing, "__module__", None), reduced
    return tuple(tuple(part) if isinstance(part, Iterator) else part for part in reduced)


def _code_of(thing: Any) -> tuple[Any, ...] | None:
    if isinstance(thing, ModuleType):
        return (thing.__name__,)
    if isinstance(thing, type | FunctionType) and _is_library(thing):
        return thing.__module__, thing.__qualname__
    if isinstance(thing, type):
        members = (item for item in vars(thing).items() if item[0] not in NOTES)
        return thing.__bases__, *members
    if isinstance(thing, FunctionType):
        closure = tuple(cell.cell_contents for cell in thing.__closure__ or ())
        defaults = thing.__defaults__, thing.__kwdefaults__, vars(thing)
        return thing.__code__, defaults, closure, *_referred_to(thing)
    if isinstance(thing, CodeType):
        names = thing.co_names, thing.co_varnames, thing.co_freevars
        return thing.co_code, thing.co_consts, names
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, property):
        return thing.fget, thing.fset
    if isinstance(thing, cached_property):
        return (thing.func,)
    if inspect.ismemberdescriptor(thing):
        return (thing.__name__,)
    if isinstance(thing, staticmethod | classmethod) or (
        callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ())
    ):
        return (thing.__wrapped__,)
    return None


def _is_library(thing: Any) -> bool:
    """Of a module, or a class or function that its module names."""
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or ""
    if "<" in getattr(thing, "__qualname__", "") or name not in sys.modules:
        return False
    is_known = name.partition(".")[0] in ("causalbrl", *sys.builtin_module_names)
    return is_known or (getattr(sys.modules[name], "__file__", None) or "").startswith(LIBRARIES)


def _referred_to(function: FunctionType) -> Iterator[Any]:
    """The globals that its code names, and what it names in the user's modules among those."""
    names = sorted({name for code in _codes(function.__code__) for name in code.co_names})
    spaces, opened = [function.__globals__], set()
    spaces += map(vars, _imported(function))
    for space in spaces:
        for name in (name for name in names if name in space):
            yield name, (value := space[name])
            if isinstance(value, ModuleType) and not _is_library(value) and value not in opened:
                opened.add(value)
                spaces.append(vars(value))


def _imported(function: FunctionType) -> Iterator[ModuleType]:
    """The user's modules that it imports as it runs."""
    for code in _codes(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at in (at for at, step in enumerate(steps) if step.opname == "IMPORT_NAME"):
            name = "." * steps[at - 2].argval + steps[at].argval
            with suppress(ImportError):
                module = import_module(name, function.__globals__.get("__package__"))
                yield from [module] * (not _is_library(module))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)
