"""A simulator of two-stage treatment for leukaemia, fitted to the trial CALGB 8923.

The simulator is ours, and not the one in the UC-DTR paper. When treatments are assigned, it gives
the trial's own rates of remission and survival. The hidden frailty and the clinic's habits are made
up: frail patients do worse, and are steered to the second induction arm and to second arm 1.

>>> scm().sample(1000, seed=0).shape
(1000, 4)
"""

import pyro
import pyro.distributions as dist
import torch

import causalbrl as cb

SECOND = ["none", "arm 0", "arm 1"]
DIAGRAM = cb.CausalDiagram.parse(
    """
    induction -> remission -> second -> alive, induction -> alive, remission -> alive
    frail -> induction, frail -> remission, frail -> second, frail -> alive
    """,
    latent=["frail"],
)
# By remission and frailty. Without remission, the second treatment makes no difference.
HABITS = torch.tensor([[[0.9, 0.05, 0.05]] * 2, [[0.05, 0.9, 0.05], [0.45, 0.05, 0.5]]])


def fitted_rates() -> tuple[torch.Tensor, torch.Tensor]:
    """Remission by induction arm, and survival by that, remission and second arm."""
    patients = torch.zeros(2, 2, 3, 2, dtype=torch.float64)
    for row in cb.datasets.calgb8923().itertuples():
        patients[row.induction - 1, row.remission, SECOND.index(row.second), row.alive] = row.n
    remission = patients[:, 1].sum((1, 2)) / patients.sum((1, 2, 3))
    patients[:, 0] = patients[:, 0, :1].clone()
    return remission, patients[..., 1] / patients.sum(-1)


def scm() -> cb.SCM:
    remission, survival = fitted_rates()

    def program() -> None:
        frail = pyro.sample("frail", dist.Bernoulli(0.5))
        arm = pyro.sample("induction", dist.Bernoulli(0.15 + 0.7 * frail)).long()
        remitted = pyro.sample("remission", dist.Bernoulli(remission[arm] + 0.3 * (0.5 - frail)))
        second = pyro.sample("second", dist.Categorical(HABITS[remitted.long(), frail.long()]))
        # Centring frailty on its share among patients with this history keeps the trial's rate.
        rate, seen = survival[arm, remitted.long(), second], remission[arm]
        share = 0.5 * torch.where(remitted == 1, 1 - 0.15 / seen, 1 + 0.15 / (1 - seen))
        pyro.sample("alive", dist.Bernoulli(rate + 1.5 * rate * (1 - rate) * (share - frail)))

    return cb.SCM(program, DIAGRAM, levels={"induction": [1, 2], "second": SECOND})


def dtr() -> cb.DTR:
    return cb.DTR.from_scm(scm(), treatments=["induction", "second"], outcome="alive")
