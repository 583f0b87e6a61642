"""Where compiled kernels are kept between processes.

It is Numba's own cache, in Numba's own folders, but for four things that Numba leaves out. An edit
to any kernel outdates them all, since each has those that it calls built in. Each compilation has
a file named after it, so processes that compile at once cannot mix theirs up. A file that cannot
be read is compiled again. And with nowhere to write, kernels are compiled and not kept.
"""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize

from causalbrl import __version__


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # no folder is writable
        return caching.NullCache()


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._cache_file = _Files(Path(self.cache_path), name)


class _Files:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, f"{name}.{sys.implementation.cache_tag}"

    def _path(self, key: Any) -> Path:
        signature, *machine = key
        own = _digest(repr((_spelled(signature), machine)).encode())
        return self.folder / f"{self.name}.{EDITION}.{own}.nbc"

    def load(self, key: Any) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: Any, compiled: Any) -> None:
        path = self._path(key)
        draft = path.with_suffix(f".{uuid.uuid4().hex}.nbc")
        with suppress(OSError):
            for other in self.folder.glob(f"{self.name}.*.nbc"):
                if EDITION not in other.name:
                    other.unlink(missing_ok=True)
            draft.write_bytes(serialize.dumps(compiled))
            draft.replace(path)


def _spelled(kind: Any) -> Any:
    """A type with the names of its fields, which Numba's own name for it leaves out."""
    if isinstance(kind, tuple | numba.types.BaseTuple):
        fields = getattr(kind, "fields", None), getattr(kind, "instance_class", None)
        return fields, [_spelled(part) for part in kind]
    return str(kind)


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:20]


def _edition() -> str:
    """Tells apart every state of the kernels' source, and of what compiles it."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    kernels = b"".join(text for text in sources if b"numba" in text or b"numerics.jit" in text)
    makers = __version__, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    return _digest(kernels + repr(makers).encode())


EDITION = _edition()  # now, while the files are those that are being imported
