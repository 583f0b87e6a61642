"""An agent's two moves, as kernels. Stepping by hand and `run` both call these."""

from typing import NamedTuple

from causalbrl.mdp.belief import Belief, record, refit
from causalbrl.mdp.iteration import Backup, fill_q_values, settle
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.optimism import Optimism, refresh
from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.jit import kernel
from causalbrl.numerics.sampling import below, best_at_random, uniform
from causalbrl.numerics.seeds import Stream

REFIT_TOLERANCE = 1e-7  # loose, because each refit goes on from where the last one stopped


class Planner(NamedTuple):
    """What it takes to choose an action."""

    backup: Backup
    values: Floats  # kept between steps, as a warm start
    q_row: Floats  # scratch, one an action
    tolerance: float
    epsilon: float
    stream: Stream


@kernel
def choose(planner: Planner, state: int) -> int:
    """Replan, then act greedily, or at random with chance ε."""
    backup, stream = planner.backup, planner.stream
    if planner.epsilon > 0.0 and uniform(stream) < planner.epsilon:
        return below(stream, backup.num_actions)
    settle(backup, planner.values, planner.tolerance)
    fill_q_values(backup, planner.values, state * backup.num_actions, planner.q_row)
    return best_at_random(stream, planner.q_row, 0, backup.num_actions)


@kernel
def learn(
    planner: Planner, laws: Laws, belief: Belief, optimism: Optimism, pair: int, next_state: int
) -> bool:
    """Count a transition. Returns False, having changed nothing, if the prior rules it out."""
    backup = planner.backup
    first, last = int(backup.row_start[pair]), int(backup.row_start[pair + 1])
    transition = first
    while transition < last and backup.next_state[transition] != next_state:
        transition += 1
    if transition == last:
        return False
    law = laws.of_pair[pair]
    record(laws, belief, int(laws.slot_start[law]) + transition - first, 1.0)
    for at in range(laws.law_block_start[law], laws.law_block_start[law + 1]):
        block = int(laws.law_block[at])
        tangle = int(laws.tangle_of[block])
        if belief.hidden[tangle] == 0.0:
            _refresh_users(laws, belief, optimism, backup, block)
            continue
        refit(laws, belief, tangle, REFIT_TOLERANCE, planner.stream)
        for other in range(laws.tangle_block_start[tangle], laws.tangle_block_start[tangle + 1]):
            _refresh_users(laws, belief, optimism, backup, int(laws.tangle_block[other]))
    return True


@kernel
def _refresh_users(
    laws: Laws, belief: Belief, optimism: Optimism, backup: Backup, block: int
) -> None:
    for at in range(laws.block_law_start[block], laws.block_law_start[block + 1]):
        refresh(laws, belief, optimism, backup, int(laws.block_law[at]))
