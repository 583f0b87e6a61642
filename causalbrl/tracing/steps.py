"""Trace a prior: list every path through its step function, then check the list by replay."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
import torch
from pyro.distributions.util import validation_enabled

from causalbrl.errors import LimitError, ModelError, suggestion
from causalbrl.numerics.arrays import Array, Floats, Ints, widen
from causalbrl.numerics.blocks import KNOWN, NOT_DRAWN, Paths, Traced
from causalbrl.tracing.batching import Branch, merged, run_case, run_cases
from causalbrl.tracing.choices import Arrival, Choice, replay
from causalbrl.tracing.routing import read_markers
from causalbrl.tracing.session import as_model_error, only_declared_randomness
from causalbrl.tracing.unknowns import Declaration, declare

MOST_PATHS = 20_000_000
MOST_DRAWS = 32
CHECKED_PATHS = 48
WIDE = 128  # with this many outcomes a pair is a batch by itself, and its row is read once
BATCH_CELLS = 2**22


class _Frontier(NamedTuple):
    """Paths that have made the same number of choices."""

    pair: Ints
    made: Ints  # (paths, choices)
    site: Ints  # (paths, choices)
    factor: Floats
    entries: Ints  # (paths, choices)


@dataclass(frozen=True)
class _Space:
    """The states and actions. A `range` is handed to the step as tensors, a tuple as labels."""

    states: Sequence[Any]
    actions: Sequence[Any]

    def describe(self, pair: int) -> str:
        state, action = divmod(int(pair), len(self.actions))
        return f"step({self.states[state]!r}, {self.actions[action]!r})"

    def inputs(self, pair: Ints, made: Ints) -> list[Array]:
        return [*np.divmod(pair, len(self.actions)), *made.T]

    def case(self, declaration: Declaration, *, marked: bool) -> Callable[..., Any]:
        labelled = not isinstance(self.states, range)

        def run(state: torch.Tensor, action: torch.Tensor, *made: torch.Tensor) -> Any:
            given = [
                code if isinstance(labels, range) else labels[int(code)]
                for code, labels in ((state, self.states), (action, self.actions))
            ]
            return replay(
                declaration.step, given[0], given[1], made, marked=marked, labelled=labelled
            )

        return run


def trace_prior(
    model: Callable[[], Any], states: Sequence[Any], actions: Sequence[Any], pairs: Ints
) -> Traced:
    """The prior's Dirichlet blocks, and every path of its step function from the given pairs."""
    space = _Space(states, actions)
    with only_declared_randomness(), torch.no_grad():
        declaration = declare(model)
        tracer = _Tracer(space, declaration)
        with validation_enabled(False):  # it takes half the time, and `_outcomes` does its job
            paths, made = tracer.all_paths(pairs)
    with only_declared_randomness(), torch.no_grad():
        tracer.cross_check(model, paths, made)
    return Traced(declaration.blocks, paths, tuple(tracer.sites), tracer.pays)


class _Tracer:
    def __init__(self, space: _Space, declaration: Declaration) -> None:
        self.space, self.declaration, self.blocks = space, declaration, declaration.blocks
        self.state_codes = {state: code for code, state in enumerate(space.states)}
        self.sites: dict[str, int] = {}
        self.pays = False

    def all_paths(self, pairs: Ints) -> tuple[Paths, Ints]:
        """The paths, and the choices that each one makes, padded with −1."""
        count = len(pairs)
        nothing = np.empty((count, 0), np.int64)
        frontier = _Frontier(pairs, nothing, nothing, np.ones(count), nothing)
        finished: list[tuple[_Frontier, Ints, Floats]] = []
        while True:
            next_state = np.full(len(frontier.pair), -1)
            extras = np.zeros((len(frontier.pair), 2))
            grown: list[_Frontier] = []
            waiting, cells = [], 0  # growing takes ten times the room, so the count comes first
            for branch in self._branches(frontier):
                pair = frontier.pair[branch.rows]
                if branch.error is not None:
                    raise as_model_error(branch.error, self.space.describe(pair[0]))
                if isinstance(branch.tag, Arrival):
                    next_state[branch.rows] = self._next_states(branch, pair)
                    extras[branch.rows] = self._extras(branch, pair)
                    continue
                count += _count_outcomes(branch) - len(pair)
                if count > MOST_PATHS or frontier.made.shape[1] == MOST_DRAWS:
                    raise LimitError(
                        f"At site {branch.tag.name!r} the step function passes the limit of "
                        f"{MOST_PATHS:,} paths in all or {MOST_DRAWS} draws in one step. Draw only "
                        f"what the step at hand needs.{branch.tag.line}"
                    )
                waiting.append(branch)
                if (cells := cells + branch.arrays[0].size) > 2 * MOST_PATHS:
                    grown += (self._grow(frontier, own) for own in waiting)
                    waiting, cells = [], 0
            grown += (self._grow(frontier, own) for own in waiting)
            done = next_state >= 0
            arrived = _Frontier._make(column[done] for column in frontier)
            finished.append((arrived, next_state[done], extras[done]))
            if not grown:
                return _joined(finished, len(self.sites))
            frontier = _Frontier(*map(np.concatenate, zip(*grown, strict=True)))

    def _branches(self, frontier: _Frontier) -> Iterator[Branch]:
        case = self.space.case(self.declaration, marked=True)
        inputs = self.space.inputs(frontier.pair, frontier.made)
        rows = np.argsort(frontier.pair, kind="stable")
        width = int(self.blocks.size.max(initial=8))
        if width >= WIDE and len(rows) >= WIDE * len(np.unique(frontier.pair)):
            batches = np.split(rows, np.flatnonzero(np.diff(frontier.pair[rows])) + 1)
        else:
            batches = np.array_split(rows, 1 + len(rows) * width // BATCH_CELLS)
        for batch in filter(len, batches):
            choices = []
            for branch in run_cases(case, inputs, batch):
                if isinstance(branch.tag, Choice):
                    choices.append(branch)
                else:
                    yield branch
            yield from merged(choices)

    def _next_states(self, branch: Branch, pair: Ints) -> Any:
        if branch.tag.as_tensor:
            value = branch.arrays[0].astype(np.float64)
            valid = (value >= 0) & (value < len(self.space.states)) & (value == np.floor(value))
            if valid.all():
                return value.astype(np.int64)
            label, pair = branch.arrays[0][~valid][0].item(), pair[~valid]
        else:
            label = branch.tag.label
            try:
                return self.state_codes[label]
            except (KeyError, TypeError):
                pass
        raise ModelError(
            f"{self.space.describe(pair[0])} can return {label!r}, which is not a state. "
            f"{suggestion(label, self.space.states)}"
        )

    def _extras(self, branch: Branch, pair: Ints) -> Any:
        """Each path's reward, and whether it terminates."""
        if not branch.tag.is_transition:
            return 0.0
        self.pays |= branch.tag.pays
        reward, ends = map(widen, branch.arrays[-2:])
        for at in np.flatnonzero(~np.isfinite(reward) | ~np.isin(ends, [0, 1]))[:1]:
            raise ModelError(
                f"{self.space.describe(pair[at])} can return reward={reward[at]:g} and terminated="
                f"{ends[at]:g}. A reward must be finite, and terminated True or False."
            )
        return np.column_stack([reward, ends])

    def _grow(self, frontier: _Frontier, branch: Branch) -> _Frontier:
        """Extend each path by every outcome that its next choice can have."""
        factor, entry = self._outcomes(branch, frontier.pair[branch.rows])
        path, outcome = np.nonzero(factor)
        rows = branch.rows[path]
        site = self.sites.setdefault(branch.tag.name, len(self.sites))
        return _Frontier(
            frontier.pair[rows],
            np.column_stack([frontier.made[rows], outcome]),
            np.column_stack([frontier.site[rows], np.full(len(rows), site)]),
            frontier.factor[rows] * factor[path, outcome],
            np.column_stack([frontier.entries[rows], entry[path, outcome]]),
        )

    def _outcomes(self, branch: Branch, pair: Ints) -> tuple[Floats, Ints]:
        """For each outcome of a choice: its known chance and KNOWN, or 1 and its entry."""
        choice: Choice = branch.tag
        values = widen(branch.arrays[0]).reshape(len(pair), -1)
        entry, is_complement = read_markers(values if choice.is_marked else np.zeros_like(values))
        unknown = entry != KNOWN

        def refuse(wrong: Array, fault: str) -> None:
            if wrong.any():
                where = self.space.describe(pair[np.argmax(wrong)])
                raise ModelError(f"In {where}, site {choice.name!r} {fault}.{choice.line}")

        invalid = ~np.isfinite(values) | ((values < 0) & ~unknown)
        invalid |= (entry >= len(self.blocks.concentration)) | (choice.is_bernoulli & (values > 1))
        refuse(invalid.any(axis=1), "has probabilities outside [0, 1]")
        block = np.append(self.blocks.of_entry, -1)[entry]
        first, size = self.blocks.start[block], np.append(self.blocks.size, 0)[block]
        other = np.where(unknown, 2 * first + 1 - entry, KNOWN)  # in a block of two
        in_part = (
            "is not conjugate: its probabilities must be one whole Dirichlet draw, or p and "
            "1 - p from one Beta, with nothing else but zeros. Categorical rescales a slice or a "
            "mix without a word"
        )
        refuse((unknown & (is_complement | choice.is_bernoulli) & (size != 2)).any(axis=1), in_part)
        entry = np.where(is_complement, other, entry)
        if choice.is_bernoulli:
            entry = np.hstack([np.where(unknown, 2 * first + 1 - entry, KNOWN), entry])
            return np.where(unknown, 1.0, np.hstack([1 - values, values])), entry

        uses_block = unknown.any(axis=1)
        ordered = np.sort(entry, axis=1)
        whole = (
            (unknown.sum(axis=1) == size.max(axis=1))
            & np.where(unknown, block == block.max(axis=1)[:, None], values == 0).all(axis=1)
            & ((np.diff(ordered, axis=1) > 0) | (ordered[:, 1:] == KNOWN)).all(axis=1)
        )
        refuse(uses_block & ~whole, in_part)
        total = np.where(uses_block, 1.0, values.sum(axis=1))
        refuse(total <= 0, "has no outcome with a positive probability")
        return np.where(unknown, 1.0, values / total[:, None]), entry

    def cross_check(self, model: Callable[[], Any], paths: Paths, made: Ints) -> None:
        """Replay some paths one at a time, with real probabilities in place of the markers."""
        generator = np.random.default_rng(0)
        values = self.blocks.normalised(generator.uniform(0.1, 1, len(self.blocks.concentration)))
        case = self.space.case(declare(model, values), marked=False)
        checked = generator.choice(len(made), min(CHECKED_PATHS, len(made)), replace=False)
        for path, expected in zip(checked, paths.take(checked).chance(values), strict=True):
            pair, choices = paths.pair[[path]], made[path][made[path] >= 0]
            chance, arrival = 1.0, []
            for depth in range(len(choices) + 1):
                inputs = self.space.inputs(pair, choices[None, :depth])
                branch = run_case(case, inputs, np.zeros(1, np.int64))
                if isinstance(branch.tag, Choice) and depth < len(choices):
                    chance *= self._outcomes(branch, pair)[0][0, choices[depth]]
                elif isinstance(branch.tag, Arrival) and depth == len(choices):
                    extras = np.broadcast_to(self._extras(branch, pair), (1, 2))[0]
                    arrival = [np.ravel(self._next_states(branch, pair))[0], *extras]
            listed = [paths.next_state[path], paths.reward[path], paths.ends[path]]
            is_same = bool(arrival) and np.allclose(arrival, listed, rtol=[0, 1e-5, 0])
            if not is_same or abs(chance - expected) > 1e-4 * expected:
                raise ModelError(
                    f"{self.space.describe(pair[0])} behaves differently when it is run again. "
                    "The step may depend only on the state, the action and its pyro.sample sites: "
                    "it must keep no state, and draw from no other generator."
                )


def _count_outcomes(branch: Branch) -> int:
    chances = branch.arrays[0]
    return np.count_nonzero(chances) + branch.tag.is_bernoulli * np.count_nonzero(chances != 1)


def _joined(finished: list[tuple[_Frontier, Ints, Floats]], sites: int) -> tuple[Paths, Ints]:
    depth = len(finished) - 1

    def padded(columns: Ints) -> Ints:
        return np.pad(columns, ((0, 0), (0, depth - columns.shape[1])), constant_values=KNOWN)

    def part(done: _Frontier, next_state: Ints, extras: Floats) -> tuple[Array, ...]:
        drawn = np.full((len(next_state), sites), NOT_DRAWN, np.int32)
        np.put_along_axis(drawn, done.site, done.made, axis=1)
        arrival = next_state, extras[:, 0], extras[:, 1] > 0
        return done.pair, *arrival, drawn, done.factor, padded(done.entries), padded(done.made)

    *columns, made = map(np.concatenate, zip(*starmap(part, finished), strict=True))
    return Paths(*columns), made
