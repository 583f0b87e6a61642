"""The best expected value over the distributions in an L1 ball and a box, found greedily.

Each array holds many rows end to end; `first` is where the row at hand begins. `order` lists the
row's positions from the worst value to the best, and `row` is scratch space that receives the
distribution.
"""

from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import inner_kernel


@inner_kernel
def rank(values: Floats, first: int, size: int, order: Ints) -> None:
    """Fill `order`, by Shell sort: rows are mostly short, and it needs no memory."""
    for position in range(size):
        order[position] = position
    gap = 1
    while 9 * gap < size:
        gap = 3 * gap + 1
    while gap > 0:
        for position in range(gap, size):
            moved, place = order[position], position
            while place >= gap and values[first + order[place - gap]] > values[first + moved]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = moved
        gap //= 3


@inner_kernel
def enter_box(
    centre: Floats, lower: Floats, upper: Floats, first: int, size: int, order: Ints, row: Floats
) -> float:
    """Find the best of the distributions in the box nearest to `centre`, and return the distance.

    Clipping alone leaves a surplus or a shortfall. The worst positions give up the one, and the
    best receive the other.
    """
    surplus = -1.0
    for position in range(size):
        at = first + position
        row[position] = min(max(centre[at], lower[at]), upper[at])
        surplus += row[position]
    for step in range(size):
        position = order[step] if surplus > 0.0 else order[size - 1 - step]
        at = first + position
        moved = min(max(row[position] - surplus, lower[at]), upper[at])
        surplus -= row[position] - moved
        row[position] = moved
    distance = 0.0
    for position in range(size):
        distance += abs(row[position] - centre[first + position])
    return distance


@inner_kernel
def shift_upward(
    mass: float, lower: Floats, upper: Floats, first: int, size: int, order: Ints, row: Floats
) -> None:
    """Move up to `mass` from the worst positions to the best, staying in the box."""
    worst, best = 0, size - 1
    while worst < best and mass > 0.0:
        giver, taker = order[worst], order[best]
        spare = row[giver] - lower[first + giver]
        room = upper[first + taker] - row[taker]
        moved = min(mass, spare, room)
        row[giver] -= moved
        row[taker] += moved
        mass -= moved
        if spare <= room:
            worst += 1
        else:
            best -= 1


@inner_kernel
def best_expectation(
    values: Floats,
    centre: Floats,
    radius: float,
    lower: Floats,
    upper: Floats,
    first: int,
    size: int,
    order: Ints,
    row: Floats,
) -> float:
    """The largest p·values with ‖p − centre‖₁ ≤ radius and lower ≤ p ≤ upper.

    If the ball misses the box, this is the best value at the box's nearest points.
    """
    rank(values, first, size, order)
    distance = enter_box(centre, lower, upper, first, size, order, row)
    shift_upward(0.5 * (radius - distance), lower, upper, first, size, order, row)
    total = 0.0
    for position in range(size):
        total += row[position] * values[first + position]
    return total
