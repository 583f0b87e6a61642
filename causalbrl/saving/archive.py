"""The container: an uncompressed zip of one JSON document, and the raw arrays that it names."""

import json
import math
import os
import secrets
import shutil
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from causalbrl.errors import CausalBRLError, DataError

VERSION = 1
CONTENTS = "causalbrl.json"
TYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in ("bool", "int8", "int16", "int32", "int64", "float64")
}
Document = dict[str, Any]  # JSON, with arrays among its values


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise CausalBRLError(f"The path must be text or a pathlib.Path, not {path!r:.60}.")
    return Path(path).expanduser()


def write_archive(document: Document, path: Path) -> None:
    """The file is whole or as it was, whenever the writing stops."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise CausalBRLError(f"{path} is not a file. Name a file to save to.")
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(8)}.part")
    try:
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                _write(document, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CausalBRLError(
            f"{path} could not be written, and is as it was: {error.strerror or error}."
        ) from error


def flattened(document: Document) -> dict[str, bytes]:
    """The members of the zip. The same document always gives the same bytes."""
    arrays: dict[str, bytes] = {}

    def set_aside(array: Any) -> Document:
        name, kind = f"arrays/{len(arrays)}", _narrowest(array)
        arrays[name] = array.astype(TYPES[kind]).tobytes()
        return {"array": name, "type": kind, "shape": array.shape}

    return {CONTENTS: json.dumps(document, default=set_aside, allow_nan=False).encode(), **arrays}


def _narrowest(array: Any) -> str:
    if array.dtype.kind in "bf":
        return "bool" if array.dtype.kind == "b" else "float64"
    size = max(int(array.max(initial=0)), -int(array.min(initial=0)))
    return f"int{next((bits for bits in (8, 16, 32) if size < 2 ** (bits - 1)), 64)}"


def _write(document: Document, file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in flattened({"version": VERSION, **document}).items():
            archive.writestr(zipfile.ZipInfo(name), data)


def read_archive(path: Path) -> tuple[Document, int]:
    """The document, and the size of its file. The arrays cannot add up to more than that."""
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    try:
        file = path.open("rb")
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error
    with file:
        size = os.fstat(file.fileno()).st_size
        if file.read(30 + len(CONTENTS))[30:] != CONTENTS.encode():
            raise DataError(f"{path} was not written by cb.save, or has lost its beginning.")
        try:
            return _read(zipfile.ZipFile(file), size), size
        except _Newer as newer:
            raise DataError(
                f"{path} is in format {newer}, but this release reads only up to {VERSION}. "
                "Upgrade causalbrl to open it."
            ) from None
        except _UNREADABLE as error:
            raise DataError(
                f"{path} is cut short or corrupt ({error!s:.100}). Use another copy."
            ) from error


class _Newer(Exception):
    pass


# All that zipfile, json and NumPy raise for bytes that are not what they should be.
_UNREADABLE = zipfile.BadZipFile, ValueError, LookupError, EOFError, OSError, RuntimeError


def _read(archive: zipfile.ZipFile, size: int) -> Document:
    unread = {member.filename: member for member in archive.infolist()}
    if sum(member.compress_size for member in unread.values()) > size:
        raise ValueError("its members are larger than it is")

    def take(name: str) -> bytes:
        member = unread.pop(name)
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed")
        return archive.read(member)

    def with_arrays(value: Any) -> Any:
        if isinstance(value, list):
            return [with_arrays(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "array" not in value:
            return {key: with_arrays(item) for key, item in value.items()}
        shape, kind = value["shape"], TYPES[str(value["type"])]
        if not (isinstance(shape, list) and all(type(side) is int for side in shape)):
            raise ValueError("an array has no shape")
        data = take(str(value["array"]))
        if len(shape) > 32 or math.prod(shape) * kind.itemsize != len(data):
            raise ValueError("an array does not fill its shape")
        flat = np.frombuffer(data, np.uint8) > 0 if kind.kind == "b" else np.frombuffer(data, kind)
        return flat.reshape(shape)

    document = json.loads(take(CONTENTS))
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("it has no version")
    if version > VERSION:
        raise _Newer(version)
    return {key: with_arrays(item) for key, item in document.items()}
