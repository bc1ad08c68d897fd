"""A slow, plain Coin Game, written from the manual's rules and sharing no code with the package.

A board is (red, blue, red's coin, blue's coin), each a (row, column), or None for an absent coin.
"""

import itertools
import math
from collections import Counter
from functools import cache

import numpy as np

STEPS = {"right": (0, 1), "left": (0, -1), "down": (1, 0), "up": (-1, 0), "stay": (0, 0)}


def threefry(key, counter):
    """Threefry-2x32-20 on Python integers, or on uint64 arrays."""
    mask = 2**32 - 1
    keys = [*key, key[0] ^ key[1] ^ 0x1BD11BDA]
    a, b = (counter[0] + keys[0]) & mask, (counter[1] + keys[1]) & mask
    for turn in range(20):
        bits = (13, 15, 26, 6, 17, 29, 16, 24)[turn % 8]
        a = (a + b) & mask
        b = (((b << bits) | (b >> (32 - bits))) & mask) ^ a
        if turn % 4 == 3:
            n = turn // 4 + 1
            a, b = (a + keys[n % 3]) & mask, (b + keys[(n + 1) % 3] + n) & mask
    return a, b


def words(seed, game, episode, step, purpose):
    return threefry(threefry(divmod(seed, 2**32), (game, 0)), (episode, 16 * step + purpose))


@cache
def cells(side):
    return list(itertools.product(range(side), repeat=2))


def spawn_cells(rules, board, taken_at=None):
    """Where a coin may appear. `taken_at` is the cell of the coin just taken; None at a reset."""
    if rules.spawn == "elsewhere" and taken_at is not None:
        return [c for c in cells(rules.grid_size) if c != taken_at]
    if rules.spawn == "anywhere":
        return cells(rules.grid_size)
    return [c for c in cells(rules.grid_size) if c not in board]


def pick(options, word):
    return options[word * len(options) >> 32]


def place(rules, board, due, first, second, taken_at=None):
    board = list(board)
    for color in due:
        board[2 + color] = pick(spawn_cells(rules, board, taken_at), (first | 1, second)[color])
    return tuple(board)


def start(rules, seed, game, episode=0):
    first, second = words(seed, game, episode, 0, 0)
    red = pick(cells(rules.grid_size), first)
    blue = pick(
        [c for c in cells(rules.grid_size) if rules.start != "distinct" or c != red], second
    )
    first, second = words(seed, game, episode, 0, 1)
    due = [0, 1] if rules.coins == 2 else [first & 1]
    return place(rules, (red, blue, None, None), due, first, second)


def walk(rules, cell, action):
    return _walk(rules.grid_size, rules.edges, cell, rules.moves[action])


@cache
def _walk(side, edges, cell, move):
    down, right = STEPS[move]
    end = cell[0] + down, cell[1] + right
    if edges == "walls":
        return end if min(end) >= 0 and max(end) < side else cell
    return end[0] % side, end[1] % side


def slip(rules, action, word):
    """The move that is made when `action` is chosen."""
    share = math.ceil(rules.noise * 2**31 / len(rules.moves))
    return (word >> 1) // share if word >> 1 < share * len(rules.moves) else action


def take(rules, board, actions, flip, owner=0):
    """The board without the taken coins, the colors that come back, and who took what."""
    players = [walk(rules, cell, action) for cell, action in zip(board, actions, strict=False)]
    takers = [] if rules.pickup == "both" else [0, 1]
    if players[0] == players[1]:
        takers = {"both": [0, 1], "red": [0], "blue": [1], "random": [flip]}[rules.tie]
    red, blue = (players[p] if p in takers else "takes nothing" for p in (0, 1))
    own, other = (red == board[2], blue == board[3]), (red == board[3], blue == board[2])
    gone = [color for color in (0, 1) if own[color] or other[1 - color]]
    coins = [None if color in gone else board[2 + color] for color in (0, 1)]
    due = gone if rules.coins == 2 else [1 - color for color in gone]
    if rules.next_owner == "random":
        due = [owner] * len(gone)
    return (*players, *coins), due, own, other


def rewards(rules, own, other):
    return _rewards(rules.payoffs, rules.shared_reward, own, other)


@cache
def _rewards(payoffs, shared, own, other):
    pay = tuple(a * own[p] + b * other[p] + c * other[1 - p] for p, (a, b, c) in enumerate(payoffs))
    return (sum(pay),) * 2 if shared else pay


def step(rules, board, actions, first, second, noise_words=(0, 0)):
    moves = actions
    if rules.noise:
        moves = [slip(rules, *each) for each in zip(actions, noise_words, strict=True)]
    left, due, own, other = take(rules, board, moves, first & 1, second & 1)
    second |= rules.next_owner == "random"
    after = place(rules, left, due, first, second, board[2] or board[3])
    return after, rewards(rules, own, other), own, other


def outcomes(rules, board, actions):
    """The chance of each (next board, took_own, took_other) after two moves, without noise."""
    chances = Counter()
    for flip, owner in itertools.product((0, 1), repeat=2):
        left, due, own, other = take(rules, board, actions, flip, owner)
        boards = [(left, 0.25)]
        for color in due:
            boards = [
                ((*b[: 2 + color], cell, *b[3 + color :]), chance / len(options))
                for b, chance in boards
                for options in [spawn_cells(rules, b, board[2] or board[3])]
                for cell in options
            ]
        for after, chance in boards:
            chances[after, own, other] += chance
    return chances


def noisy_outcomes(rules, board, actions):
    """The same after two chosen actions, which noise may replace."""
    count, chances = len(rules.moves), Counter()
    for moves in itertools.product(range(count), repeat=2):
        pairs = zip(moves, actions, strict=True)
        weight = math.prod(rules.noise / count + (1 - rules.noise) * (m == a) for m, a in pairs)
        if weight:
            chances.update({k: weight * p for k, p in outcomes(rules, board, moves).items()})
    return chances


def all_boards(rules, at_start=False):
    """Every board that a player can be shown, or only those that a reset can give."""
    may_wait = not at_start and (rules.spawn == "elsewhere" or rules.pickup == "both")
    for players in itertools.product(cells(rules.grid_size), repeat=2):
        together = players[0] == players[1]
        if at_start and together and rules.start == "distinct":
            continue
        blocked = () if may_wait and not together else players
        for first in spawn_cells(rules, blocked):
            if rules.coins == 1:
                yield from [(*players, first, None), (*players, None, first)]
            else:
                yield from ((*players, first, c) for c in spawn_cells(rules, (*blocked, first)))


def observe(rules, board, player):
    side = rules.grid_size
    order = (1, 0, 3, 2) if player and rules.obs_view != "shared" else (0, 1, 2, 3)
    shift = (0, 0)
    if rules.obs_view == "egocentric":
        shift = [side // 2 - at for at in board[player]]
    obs = np.zeros((side, side, 4), rules.obs_dtype)
    for plane, thing in enumerate(order):
        if board[thing] is not None:
            obs[(board[thing][0] + shift[0]) % side, (board[thing][1] + shift[1]) % side, plane] = 1
    if rules.obs_layout == "chw":
        obs = obs.transpose(2, 0, 1)
    return obs.ravel() if rules.obs_flat else obs


def distance(rules, a, b):
    if rules.edges == "walls":
        return abs(a[0] - b[0]) + abs(a[1] - b[1])
    return sum(min(abs(x - y), rules.grid_size - abs(x - y)) for x, y in zip(a, b, strict=True))


def best_actions(rules, name, board):
    """Red's choices under a script without memory."""
    me, _, mine, theirs = board
    ends = [walk(rules, me, action) for action in range(len(rules.moves))]
    if name.startswith("pola"):
        side = rules.grid_size
        down, right = ((c - m) % side for c, m in zip(mine or theirs, me, strict=True))
        move = "right" if right <= side - right else "left"
        if down and down != side - down:
            move = "down" if down < side - down else "up"
        if name == "pola_cooperate" and mine is None:
            move = {"up": "down", "down": "up", "left": "right", "right": "left"}[move]
        return [rules.moves.index(move)]
    if name == "defect":
        costs = [min(distance(rules, end, c) for c in (mine, theirs) if c) for end in ends]
    elif mine is None:
        costs = [-distance(rules, end, theirs) for end in ends]
    else:
        costs = [(end == theirs != mine, distance(rules, end, mine)) for end in ends]
    return [action for action, cost in enumerate(costs) if cost == min(costs)]
