"""The usual causal questions, written in the query language.

`treated` and `untreated` are the treatment's labels, and `event` the outcome's label of interest.
"""

from causalbrl.causal.query import Word
from causalbrl.records.levels import Label


def average_effect(
    treatment: str, outcome: str, treated: Label = 1, untreated: Label = 0, event: Label = None
) -> str:
    """The mean outcome if all were treated, less that if none were; or the chance of `event`.

    >>> cb.queries.average_effect("X", "Y", "drug", "placebo", event="well")
    'P(Y[X=drug]=well) - P(Y[X=placebo]=well)'
    """
    return " - ".join(_mean(_under(outcome, treatment, x), event) for x in (treated, untreated))


def effect_on_treated(
    treatment: str, outcome: str, treated: Label = 1, untreated: Label = 0, event: Label = None
) -> str:
    """The average effect among those who were in fact treated.

    >>> cb.queries.effect_on_treated("X", "Y")
    'E(Y[X=1] | X=1) - E(Y[X=0] | X=1)'
    """
    among = f" | {_is(treatment, treated)}"
    return " - ".join(
        _mean(_under(outcome, treatment, x), event, among) for x in (treated, untreated)
    )


def risk_ratio(
    treatment: str, outcome: str, treated: Label = 1, untreated: Label = 0, event: Label = 1
) -> str:
    """The chance of `event` if all were treated, over that if none were.

    >>> cb.queries.risk_ratio("X", "Y")
    'P(Y[X=1]=1) / P(Y[X=0]=1)'
    """
    return " / ".join(_mean(_under(outcome, treatment, x), event) for x in (treated, untreated))


def necessity(
    treatment: str, outcome: str, treated: Label = 1, untreated: Label = 0, event: Label = 1
) -> str:
    """Of the treated who had the event, the share who would not have had it untreated.

    >>> cb.queries.necessity("X", "Y")
    'P(Y[X=0]!=1 | X=1, Y=1)'
    """
    spared = f"{_under(outcome, treatment, untreated)}!={Word.of(event)}"
    return f"P({spared} | {_is(treatment, treated)}, {_is(outcome, event)})"


def sufficiency(
    treatment: str, outcome: str, treated: Label = 1, untreated: Label = 0, event: Label = 1
) -> str:
    """Of the untreated who did not have the event, the share who would have had it treated.

    >>> cb.queries.sufficiency("X", "Y")
    'P(Y[X=1]=1 | X=0, Y!=1)'
    """
    among = f" | {_is(treatment, untreated)}, {Word.of(outcome)}!={Word.of(event)}"
    return _mean(_under(outcome, treatment, treated), event, among)


def necessity_and_sufficiency(
    treatment: str, outcome: str, treated: Label = 1, untreated: Label = 0, event: Label = 1
) -> str:
    """The share who would have the event if treated, and only then.

    >>> cb.queries.necessity_and_sufficiency("X", "Y")
    'P(Y[X=1]=1, Y[X=0]!=1)'
    """
    with_it, without = (_under(outcome, treatment, x) for x in (treated, untreated))
    return f"P({with_it}={Word.of(event)}, {without}!={Word.of(event)})"


def natural_direct_effect(
    treatment: str,
    mediator: str,
    outcome: str,
    treated: Label = 1,
    untreated: Label = 0,
    event: Label = None,
) -> str:
    """The effect of treating, while the mediator stays as it would be untreated.

    >>> cb.queries.natural_direct_effect("X", "M", "Y")
    'E(Y[X=1, M=M[X=0]]) - E(Y[X=0])'
    """
    crossed = _crossed(treatment, mediator, outcome, treated, untreated)
    return f"{_mean(crossed, event)} - {_mean(_under(outcome, treatment, untreated), event)}"


def natural_indirect_effect(
    treatment: str,
    mediator: str,
    outcome: str,
    treated: Label = 1,
    untreated: Label = 0,
    event: Label = None,
) -> str:
    """Among treated units, the effect of the mediator's response to treatment.

    This and the natural direct effect add up to the average effect. Some call it the total one.

    >>> cb.queries.natural_indirect_effect("X", "M", "Y")
    'E(Y[X=1]) - E(Y[X=1, M=M[X=0]])'
    """
    crossed = _crossed(treatment, mediator, outcome, treated, untreated)
    return f"{_mean(_under(outcome, treatment, treated), event)} - {_mean(crossed, event)}"


def _is(name: str, label: Label) -> str:
    return f"{Word.of(name)}={Word.of(label)}"


def _under(name: str, treatment: str, label: Label) -> str:
    return f"{Word.of(name)}[{_is(treatment, label)}]"


def _crossed(treatment: str, mediator: str, outcome: str, treated: Label, untreated: Label) -> str:
    held = f"{Word.of(mediator)}={_under(mediator, treatment, untreated)}"
    return f"{Word.of(outcome)}[{_is(treatment, treated)}, {held}]"


def _mean(variable: str, event: Label, among: str = "") -> str:
    return f"E({variable}{among})" if event is None else f"P({variable}={Word.of(event)}{among})"
