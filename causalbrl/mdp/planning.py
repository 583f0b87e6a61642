"""An agent's two moves, as kernels. Stepping by hand and `run` both call these."""

from typing import Any, NamedTuple

from numpy import uint64 as unsigned

from causalbrl.mdp.belief import Belief, count, record, refit
from causalbrl.mdp.iteration import ONE, fill_q_row, settle
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.optimism import Outlook, refresh, refresh_own
from causalbrl.numerics.arrays import Floats, Indices
from causalbrl.numerics.jit import kernel
from causalbrl.numerics.sampling import below, best_at_random, uniform
from causalbrl.numerics.seeds import Stream

REFIT_TOLERANCE = 1e-7  # loose, because each refit goes on from where the last one stopped


class Planner(NamedTuple):
    """What it takes to choose an action."""

    outlook: Outlook
    row_start: Indices  # each pair's transitions
    values: Floats  # kept between steps, as a warm start
    q_row: Floats  # scratch, one an action
    tolerance: float
    epsilon: float
    stream: Stream


@kernel
def choose(planner: Planner, state: int) -> int:
    """Replan, then act greedily, or at random with chance ε."""
    backup, stream = planner.outlook.backup, planner.stream
    if planner.epsilon > 0.0 and uniform(stream) < planner.epsilon:
        return below(stream, len(planner.q_row))
    settle(backup, planner.values, planner.tolerance)
    fill_q_row(backup, planner.values, state, planner.q_row)
    return best_at_random(stream, planner.q_row, 0, len(planner.q_row))


@kernel
def learn(planner: Planner, laws: Laws, belief: Belief, pair: int, next_state: int) -> bool:
    """Count a transition. Returns False, having changed nothing, if the prior rules it out."""
    outlook, own = planner.outlook, unsigned(pair)
    first, last = unsigned(planner.row_start[own]), unsigned(planner.row_start[own + ONE])
    found, transition = last, first
    while transition < last:  # no early exit: the processor cannot predict where it would be
        found = transition if outlook.backup.next_state[transition] == next_state else found
        transition += ONE
    if found == last:
        return False
    law = laws.of_pair[own]
    slot = laws.slot_start[law] + (found - first)
    if laws.own_block[law] >= 0:  # the usual case, in a third of the look-ups
        block = unsigned(laws.own_block[law])
        belief.evidence[slot] += 1.0
        count(belief, block, laws.entry_start[block] + (found - first), 1.0)
        refresh_own(laws, belief, outlook, law, block)
        return True
    record(laws, belief, slot, 1.0)
    for at in range(laws.law_block_start[law], laws.law_block_start[law + ONE]):
        block = laws.law_block[at]
        tangle = laws.tangle_of[block]
        if belief.hidden[tangle] == 0.0:
            _refresh_users(laws, belief, outlook, block)
            continue
        refit(laws, belief, tangle, REFIT_TOLERANCE, planner.stream)
        for other in range(laws.tangle_block_start[tangle], laws.tangle_block_start[tangle + ONE]):
            _refresh_users(laws, belief, outlook, laws.tangle_block[other])
    return True


@kernel
def _refresh_users(laws: Laws, belief: Belief, outlook: Outlook, block: Any) -> None:
    for at in range(laws.block_law_start[block], laws.block_law_start[block + ONE]):
        refresh(laws, belief, outlook, unsigned(laws.block_law[at]))
