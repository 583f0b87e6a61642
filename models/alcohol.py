"""Two-stage treatment of alcohol dependence. The model is synthetic: every number is made up.

A patient's severity is seen, then counselling or medication is given. After the response is seen,
the treatment is kept or switched. The outcome is the share of days abstinent over a year.

By habit, the clinic offers counselling and keeps patients on it. It departs from that mostly for
patients whom it senses to be unmotivated, which is never recorded. They do badly on anything, so
the records flatter the habit. In truth severe patients do better on medication, and a relapse calls
for a switch.

>>> model = scm()
>>> model.best_regime(dtr()).act({"severity": "severe"})
'medication'
"""

import pyro
import pyro.distributions as dist
import torch

import causalbrl as cb

DIAGRAM = cb.CausalDiagram.parse(
    """
    severity -> first -> response -> second -> abstinent
    severity -> response, severity -> abstinent, first -> abstinent, response -> abstinent
    motivation -> first, motivation -> response, motivation -> second, motivation -> abstinent
    """,
    latent=["motivation"],
)
LEVELS = {
    "severity": ["mild", "severe"],
    "first": ["counselling", "medication"],
    "response": ["relapsed", "responded"],
    "second": ["keep", "switch"],
}


def program() -> None:
    motivation = pyro.sample("motivation", dist.Normal(0.0, 1.0))
    severe = pyro.sample("severity", dist.Bernoulli(0.5))
    medicated = pyro.sample("first", dist.Bernoulli(logits=0.5 * severe - 3.0 - 2.0 * motivation))

    benefit = medicated * torch.where(severe == 1, 0.8, -0.8)  # medication suits the severe
    odds = 0.6 - 1.2 * severe + benefit + motivation
    responded = pyro.sample("response", dist.Bernoulli(logits=odds))
    odds = -3.0 - 0.5 * responded - 2.0 * motivation
    switched = pyro.sample("second", dist.Bernoulli(logits=odds))

    change = switched * torch.where(responded == 1, -1.2, 0.7)  # switch only after a relapse
    score = -0.4 - 0.6 * severe + 0.6 * benefit + 1.4 * responded + change + 1.2 * motivation
    mean = torch.sigmoid(score).clamp(0.02, 0.98)
    pyro.sample("abstinent", dist.Beta(8 * mean, 8 * (1 - mean)))


def scm() -> cb.SCM:
    return cb.SCM(program, DIAGRAM, levels=LEVELS)


def dtr() -> cb.DTR:
    return cb.DTR.from_scm(scm(), treatments=["first", "second"], outcome="abstinent")
