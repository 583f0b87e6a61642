"""Whatever a file holds, loading gives a thing that works or one of our errors."""

import json
import pickle
import zipfile
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
import saved_things as things
from hypothesis import given, settings
from hypothesis import strategies as st

import causalbrl as cb
from causalbrl.saving import archive, kinds

pytestmark = pytest.mark.filterwarnings("ignore::causalbrl.CausalBRLWarning")
SMALL = [name for name in things.NAMES if "many" not in name and "cvxpy" not in name]
ODD = [None, True, -1, 0, 1, 2, 0.5, 10**6, 2**63, 1e308, 1e-308, "", "X1", [], [[]], [0], {}, [{}]]


@cache
def document(name):
    return kinds.write_thing(things.make(name), things.design() if name == "rules" else None)


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def changed(value, path, change):
    if not path:
        return change(value)
    copy = value.copy()
    copy[path[0]] = changed(value[path[0]], path[1:], change)
    return copy


def damaged(value, draw):
    if isinstance(value, np.ndarray) and value.size and draw(st.integers(0, 9)):
        array = value.astype({"f": float, "b": bool}.get(value.dtype.kind, np.int64))
        if not draw(st.integers(0, 5)):
            return draw(st.sampled_from([array[1:], array[:0], array[None], array[::-1]]))
        odd = [0, 1, -1, 2, 7, 2**31, 2**52]
        odd += [0.5, 1e-300, 1e299, np.inf, np.nan] * (array.dtype.kind == "f")
        array.flat[draw(st.integers(0, array.size - 1))] = draw(st.sampled_from(odd))
        return array
    if isinstance(value, list) and value and draw(st.booleans()):
        return draw(st.sampled_from([value[1:], value * 2, value[::-1]]))
    return draw(st.sampled_from(ODD))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "file"


@settings(max_examples=1000)
@given(st.data())
def test_any_field_may_be_anything(path, data):
    name = data.draw(st.sampled_from(SMALL))
    place = data.draw(st.sampled_from([*places(document(name))][1:]))
    archive.write_archive(changed(document(name), place, lambda old: damaged(old, data.draw)), path)
    with suppress(cb.CausalBRLError):
        loaded = cb.load(path)
        repr(loaded)
        if name in things.AGENTS:
            things.step(loaded, things.problem(things.AGENTS[name][1])[2], 0, 5)
        elif name in things.LEARNERS:
            loaded.regime()
            things.treat(loaded, 0, 3) if loaded.dtr.levels == things.design().levels else None


@settings(max_examples=300)
@given(st.data())
def test_a_changed_byte_is_noticed_or_changes_nothing(path, data):
    archive.write_archive(document("PSDTR"), path)
    whole = path.read_bytes()
    at, bits = data.draw(st.integers(0, len(whole) - 1)), data.draw(st.integers(1, 255))
    path.write_bytes(whole[:at] + bytes([whole[at] ^ bits]) + whole[at + 1 :])
    with suppress(cb.DataError):
        cb.save(cb.load(path), path)
        assert path.read_bytes() == whole


def test_a_file_cut_anywhere_is_refused(path):
    archive.write_archive(document("Regime"), path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(cb.DataError, match=r"cut short|lost its beginning"):
            cb.load(path)


def zipped(path, text, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr(archive.CONTENTS, text)
    return path


def test_a_newer_file_says_to_upgrade(path):
    with pytest.raises(cb.DataError, match=r"is in format 99.*Upgrade causalbrl"):
        cb.load(zipped(path, json.dumps({"version": 99, "kind": {"array": "a new sort"}})))


@pytest.mark.parametrize("text", ["[" * 10**5, "null", '{"version": 1, "kind": NaN}', "9" * 10**5])
def test_odd_json_is_refused(path, text):
    with pytest.raises(cb.DataError):
        cb.load(zipped(path, text))


def test_nothing_is_decompressed(path):
    with pytest.raises(cb.DataError, match="compressed"):
        cb.load(zipped(path, " " * 10**7, zipfile.ZIP_DEFLATED))


def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    (tmp_path / "file").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(cb.DataError, match=r"not written by cb\.save"):
        cb.load(tmp_path / "file")
    assert not (tmp_path / "sprung").exists()
