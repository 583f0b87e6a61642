"""One replay of a step function: feed it the choices made so far, and see what it does next."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from pyro.poutine.messenger import Messenger

from causalbrl.tracing.batching import Interrupt, map_tensors
from causalbrl.tracing.routing import Router, is_marked, not_conjugate
from causalbrl.tracing.session import refusal, user_line
from causalbrl.tracing.transition import Transition
from causalbrl.tracing.unknowns import base_of, count_advice, is_draw


@dataclass(frozen=True)
class Choice:
    """The step has reached a choice that is not made yet. Its probabilities come alongside."""

    name: str
    is_bernoulli: bool
    is_marked: bool
    line: str


@dataclass(frozen=True)
class Arrival:
    """The step has returned: this label or, if `as_tensor`, the first tensor alongside.

    After a `Transition`, the last two tensors are its reward and whether it terminates.
    """

    label: Any
    as_tensor: bool
    is_transition: bool
    pays: bool


class _Undecided(Interrupt):
    def __init__(self, choice: Choice, probabilities: torch.Tensor) -> None:
        self.choice, self.probabilities = choice, probabilities


class _Chooser(Messenger):
    def __init__(self, made: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.made, self.used = made, 0

    def _pyro_sample(self, message: dict[str, Any]) -> None:
        message["stop"] = True
        if not is_draw(message):
            return
        name, distribution = message["name"], base_of(message["fn"])
        is_bernoulli = isinstance(distribution, torch.distributions.Bernoulli)
        is_one_hot = isinstance(distribution, torch.distributions.OneHotCategorical)
        if not (
            is_bernoulli or is_one_hot or isinstance(distribution, torch.distributions.Categorical)
        ):
            raise refusal(
                f"Site {name!r} in the step function is a {type(distribution).__name__}. A step "
                "may only draw from Bernoulli and Categorical; Beta and Dirichlet unknowns belong "
                f"in the outer function.{count_advice(distribution)}"
            )
        if is_bernoulli and "probs" not in vars(distribution) and is_marked(distribution.logits):
            raise not_conjugate("it uses an unknown probability as logits")
        probabilities = distribution.probs
        shape = distribution.batch_shape
        left = len(self.made) - self.used
        if left < shape.numel():  # a site under a plate is several choices, made one by one
            if shape:
                probabilities = probabilities.reshape(shape.numel(), -1)[left]
                name = f"{name}[{left}]" if shape.numel() > 1 else name
            choice = Choice(name, is_bernoulli, is_marked(probabilities), user_line())
            raise _Undecided(choice, probabilities)
        made = self.made[self.used : self.used + shape.numel()]
        self.used += shape.numel()
        value = torch.stack(list(made)).reshape(shape) if shape else made[0]
        if is_one_hot:
            value = torch.nn.functional.one_hot(value, probabilities.shape[-1])
        message["value"] = value.to(probabilities.dtype) if is_bernoulli or is_one_hot else value


def replay(
    step: Callable[..., Any],
    state: Any,
    action: Any,
    made: Sequence[torch.Tensor],
    *,
    marked: bool,
    labelled: bool,
) -> tuple[Choice | Arrival, list[torch.Tensor]]:
    """Run `step` until it returns or needs a choice beyond those made."""
    try:
        with _Chooser(made), Router() if marked else nullcontext():
            return _arrival(step(state, action), labelled)
    except _Undecided as undecided:
        return undecided.choice, [undecided.probabilities]


def _arrival(result: Any, labelled: bool) -> tuple[Arrival, list[torch.Tensor]]:
    extras, pays = [], False
    if isinstance(result, Transition):
        pays = result.reward is not None
        extras = [
            _number("reward", result.reward if pays else 0.0),
            _number("terminated", result.terminated),
        ]
        result = result.next_state
    if isinstance(result, torch.Tensor) and is_marked(result):
        raise not_conjugate("the step returns an unknown probability, not a state")
    if isinstance(result, torch.Tensor) and result.numel() == 1 and not labelled:
        return Arrival(None, True, bool(extras), pays), [result.reshape(()), *extras]
    return Arrival(map_tensors(_as_label, result), False, bool(extras), pays), extras


def _number(name: str, value: Any) -> torch.Tensor:
    if not isinstance(value, torch.Tensor):
        return torch.tensor(float(value), dtype=torch.float64)
    if is_marked(value):
        raise not_conjugate(f"the step returns an unknown probability as its {name}")
    return value.reshape(())


def _as_label(tensor: torch.Tensor) -> Any:
    return tuple(tensor.tolist()) if tensor.dim() else tensor.item()
