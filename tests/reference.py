"""A slow, plain Coin Game, written from the manual's rules and sharing no code with the package.

A board is the players' cells and then their coins', such as (red, blue, red's coin, blue's coin).
A cell is a (row, column), or None for an absent coin.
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


def words(seed, game, episode, step, purpose, count=2):
    first, second = threefry(divmod(seed, 2**32), (game, 0))
    keys = [(first, (second + block) % 2**32) for block in range(math.ceil(count / 2))]
    return [word for key in keys for word in threefry(key, (episode, 16 * step + purpose))][:count]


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


def place(rules, board, due, coin_words, taken_at=None):
    board = list(board)
    for color in due:
        board[rules.players + color] = pick(spawn_cells(rules, board, taken_at), coin_words[color])
    return tuple(board)


def chance(rules, drawn, at_reset=False):
    """The owner of a single coin, and the word for each seat's coin."""
    if rules.players > 2:
        coin_words = drawn if rules.coins > 1 else drawn[:1] * rules.players
        return pick(range(rules.players), drawn[1]), coin_words
    if at_reset:
        return drawn[0] & 1, (drawn[0] | 1, drawn[1])
    return drawn[1] & 1, (drawn[0] | 1, drawn[1] | (rules.next_owner == "random"))


def start(rules, seed, game, episode=0):
    count, players = rules.players, []
    for word in words(seed, game, episode, 0, 0, count):
        taken = players if rules.start == "distinct" else []
        players.append(pick([c for c in cells(rules.grid_size) if c not in taken], word))
    owner, coin_words = chance(rules, words(seed, game, episode, 0, 1, count), at_reset=True)
    due = range(count) if rules.coins > 1 else [owner]
    return place(rules, (*players, *[None] * count), due, coin_words)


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
    """The board without the taken coins, the colors that come back, and took[taker][owner]."""
    players = [walk(rules, cell, action) for cell, action in zip(board, actions, strict=False)]
    seats, coins = range(rules.players), board[rules.players :]
    takers = [] if rules.pickup == "both" else seats
    if players[0] == players[1]:
        takers = {"both": seats, "red": [0], "blue": [1], "random": [flip]}[rules.tie]
    took = tuple(tuple([p in takers and players[p] == coin for coin in coins]) for p in seats)
    gone = [color for color, column in enumerate(zip(*took, strict=True)) if any(column)]
    due = gone if rules.coins > 1 else [(color + 1) % rules.players for color in gone]
    if rules.next_owner == "random":
        due = [owner] * len(gone)
    return (*players, *(None if color in gone else coins[color] for color in seats)), due, took


@cache
def own_and_other(took):
    own = tuple(row[p] for p, row in enumerate(took))
    return own, tuple(sum(row) > row[p] for p, row in enumerate(took))


@cache
def _rewards(payoffs, shared, penalty_per, took):
    pay = []
    for p, (own, other, robbed) in enumerate(payoffs):
        thieves = sum(row[p] for row in took) - took[p][p]
        losses = thieves if penalty_per == "thief" else min(thieves, 1)
        pay.append(own * took[p][p] + other * (sum(took[p]) - took[p][p]) + robbed * losses)
    return (sum(pay),) * len(pay) if shared else tuple(pay)


def lone_coin(rules, board):
    return next(coin for coin in board[rules.players :] if coin)


def step(rules, board, actions, drawn, noise_words):
    """The next board, and the step's rewards, took_own, took_other and took."""
    moves = actions
    if rules.noise:
        moves = [slip(rules, *each) for each in zip(actions, noise_words, strict=True)]
    owner, coin_words = chance(rules, drawn)
    left, due, took = take(rules, board, moves, drawn[0] & 1, owner)
    after = place(rules, left, due, coin_words, lone_coin(rules, board))
    pay = _rewards(rules.payoffs, rules.shared_reward, rules.penalty_per, took)
    return after, pay, *own_and_other(took), took


def outcomes(rules, board, actions):
    """The chance of each (next board, took_own, took_other) after the moves, without noise."""
    chances, count = Counter(), rules.players
    for flip, owner in itertools.product((0, 1), range(count)):
        left, due, took = take(rules, board, actions, flip, owner)
        boards = [(left, 0.5 / count)]
        for color in due:
            boards = [
                ((*b[: count + color], cell, *b[count + color + 1 :]), weight / len(options))
                for b, weight in boards
                for options in [spawn_cells(rules, b, lone_coin(rules, board))]
                for cell in options
            ]
        for after, weight in boards:
            chances[after, *own_and_other(took)] += weight
    return chances


def noisy_outcomes(rules, board, actions):
    """The same after chosen actions, which noise may replace."""
    count, chances = len(rules.moves), Counter()
    for moves in itertools.product(range(count), repeat=rules.players):
        pairs = zip(moves, actions, strict=True)
        weight = math.prod(rules.noise / count + (1 - rules.noise) * (m == a) for m, a in pairs)
        if weight:
            chances.update({k: weight * p for k, p in outcomes(rules, board, moves).items()})
    return chances


def all_boards(rules, at_start=False):
    """Every board that a player can be shown, or only those that a reset can give."""
    may_wait = not at_start and (rules.spawn == "elsewhere" or rules.pickup == "both")
    count = rules.players
    for players in itertools.product(cells(rules.grid_size), repeat=count):
        if at_start and len(set(players)) < count and rules.start == "distinct":
            continue
        allowed = spawn_cells(rules, () if may_wait and len(set(players)) > 1 else players)
        if rules.coins == 1:
            for cell, owner in itertools.product(allowed, range(count)):
                yield (*players, *(cell if p == owner else None for p in range(count)))
        elif rules.spawn == "anywhere":
            yield from (players + coins for coins in itertools.product(allowed, repeat=count))
        else:
            yield from (players + coins for coins in itertools.permutations(allowed, count))


def observe(rules, board, player):
    side, count, pooled = rules.grid_size, rules.players, rules.obs_others == "pooled"
    first = 0 if rules.obs_view == "shared" else player
    shift = (0, 0)
    if rules.obs_view == "egocentric":
        shift = [side // 2 - at for at in board[player]]
    obs = np.zeros((side, side, 4 if pooled else 2 * count), rules.obs_dtype)
    for thing, cell in enumerate(board):
        is_coin, seat = divmod(thing, count)
        plane = (
            2 * is_coin + (seat != player) if pooled else count * is_coin + (seat - first) % count
        )
        if cell is not None:
            obs[(cell[0] + shift[0]) % side, (cell[1] + shift[1]) % side, plane] += 1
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
