"""A slow, plain coin room, written from the manual and sharing no code with the package."""

import math
from dataclasses import dataclass, field

import numpy as np

from tests.reference import threefry

AHEAD = [(-1, 0), (0, 1), (1, 0), (0, -1)]
FROM_UP = ["up", "right", "down", "left"]
FROM_HEADING = ["forward", "step_right", "backward", "step_left"]
TURNS = {"stay": 0, "turn_right": 1, "turn_left": -1}


@dataclass
class Room:
    cells: list  # red's and blue's (row, column)
    headings: list
    coins: dict = field(default_factory=dict)  # the owner of the coin on each cell that has one
    took: list = field(default_factory=lambda: [None, None])  # whose coin each has just taken


def stream(seed, game, episode, t):
    """The function that gives a game's two random words for a purpose and a block."""
    first, second = threefry(divmod(seed, 2**32), (game, 0))
    return lambda purpose, block=0: threefry(
        (first, (second + block) % 2**32), (episode, 16 * t + purpose)
    )


def start_cells(rules):
    rows, columns = rules.grid_size
    if rules.dynamics == "meltingpot":
        return [(1, columns - 2), (rows - 2, 1)]
    return [(1, 1), (rows - 2, columns - 2)]


def grow(rules, room, words, purpose, barren):
    rows, columns = rules.grid_size
    mean, darts, word = -math.log(1 - sum(rules.growth)) * rows * columns, 0, words(purpose)[0]
    more = 1 - math.exp(-mean)  # the probability of more darts than those thrown
    while word < round(more * 2**32):
        darts += 1
        more -= math.exp(-mean) * mean**darts / math.factorial(darts)
        where, color = words(purpose, darts)
        cell = divmod(where * rows * columns >> 32, columns)
        if cell not in [*barren, *start_cells(rules), *room.coins]:
            room.coins[cell] = int(color / 2**32 >= rules.growth[0] / sum(rules.growth))


def start(rules, words):
    drawn, choices = words(0), 4 if rules.dynamics == "meltingpot" else 3
    cells = start_cells(rules)[:: -1 if drawn[0] & 1 else 1]
    room = Room(cells, [(word | 1) * choices >> 32 for word in drawn])
    if rules.dynamics == "meltingpot":
        grow(rules, room, words, 1, [])
    return room


def moved(rules, cell, heading, move):
    """The cell and heading after a move, if the other player is not in the way."""
    if move in TURNS:
        return cell, (heading + TURNS[move]) % 4
    direction = FROM_UP.index(move) if move in FROM_UP else heading + FROM_HEADING.index(move)
    down, right = AHEAD[direction % 4]
    goal = cell[0] + down, cell[1] + right
    return goal if inside(rules, goal) else cell, heading


def inside(rules, cell):
    return 0 <= cell[0] < rules.grid_size[0] and 0 <= cell[1] < rules.grid_size[1]


def take(room, player):
    if room.cells[player] in room.coins:
        assert room.took[player] is None
        room.took[player] = room.coins.pop(room.cells[player])


def step(rules, room, actions, words):
    """Play one step in place, and return the rewards."""
    moves, goals, room.took = [rules.moves[action] for action in actions], [], [None, None]
    for player in (0, 1):
        if rules.noise:
            drawn = (words(4)[player] >> 1) // math.ceil(rules.noise * 2**31 / len(rules.moves))
            moves[player] = rules.moves[drawn] if drawn < len(rules.moves) else moves[player]
        goal, room.headings[player] = moved(
            rules, room.cells[player], room.headings[player], moves[player]
        )
        goals.append(goal)
    lucky = words(2)[1] & 1
    if rules.dynamics == "meltingpot":
        had_coins = list(room.coins)
        for player in (lucky, 1 - lucky):
            if goals[player] != room.cells[1 - player]:
                room.cells[player] = goals[player]
                take(room, player)
        grow(rules, room, words, 2, had_coins)
    else:
        grow(rules, room, words, 2, room.cells)
        if goals[0] == goals[1] and goals[0] not in room.cells:
            room.cells[lucky] = goals[lucky]
        elif goals[0] != goals[1] and goals != room.cells[::-1]:
            room.cells = goals
    take(room, 0)
    take(room, 1)
    rewards = [
        own * (room.took[me] == me)
        + other * (room.took[me] == 1 - me)
        + robbed * (room.took[1 - me] == me)
        for me, (own, other, robbed) in enumerate(rules.payoffs)
    ]
    return [sum(rewards)] * 2 if rules.shared_reward else rewards


def observe(rules, room, me):
    heading, other = room.headings[me], 1 - me
    window = np.zeros((11, 11, 4 if rules.obs_view == "own" else 14), rules.obs_dtype)
    for i, j in np.ndindex(11, 11):
        axes = zip(room.cells[me], AHEAD[heading], AHEAD[(heading + 1) % 4], strict=True)
        cell = tuple(at + (9 - i) * ahead + (j - 5) * right for at, ahead, right in axes)
        coin, outside = room.coins.get(cell), not inside(rules, cell)
        if rules.obs_view == "socialjax":
            window[i, j, :4] = outside, 0, coin == 0, coin == 1
            window[i, j, 4:6] = cell == room.cells[1], cell == room.cells[0]
            window[i, j, 6 + (heading - room.headings[other]) % 4] = cell == room.cells[other]
        elif cell == room.cells[me]:
            mine, its = room.took[me], room.took[other]
            window[i, j] = its == me, mine == me, mine == other, its == other
        else:
            window[i, j] = cell == room.cells[other], coin == me, coin == other, outside
    if rules.obs_view == "socialjax" and heading in (0, 2):
        window = window[::-1, ::-1]
    window = window if rules.obs_layout == "hwc" else window.transpose(2, 0, 1)
    return window.ravel() if rules.obs_flat else window


def arrays(rules, rooms):
    """Some rooms as the fields of a state."""
    coins, took = np.zeros((2, len(rooms), *rules.grid_size), bool), np.zeros((2, 2, len(rooms)))
    for game, room in enumerate(rooms):
        for cell, owner in room.coins.items():
            coins[owner, game][cell] = True
        took[:, :, game] = [[taken == 0, taken == 1] for taken in room.took]
    return {
        "positions": np.array([room.cells for room in rooms], np.int16).swapaxes(0, 1),
        "headings": np.array([room.headings for room in rooms], np.int8).T,
        "coins": coins,
        "took": took.astype(bool),
    }


def actions_to_a_coin(rules, room, cell, heading, wanted):
    """The fewest actions with which red gets from there to a coin of a `wanted` owner, or None."""
    blocked = {room.cells[1], *(at for at, owner in room.coins.items() if owner not in wanted)}
    front, seen = {(cell, heading)}, set()
    for distance in range(4 * math.prod(rules.grid_size)):
        front = {pose for pose in front - seen if pose[0] not in blocked}
        if not front:
            return None
        if any(pose[0] in room.coins for pose in front):
            return distance
        seen |= front
        front = {moved(rules, *pose, move) for pose in front for move in rules.moves}
