"""Threats and bargaining solutions of the reference game, with none of the solver's code."""

import itertools

import numpy as np
import scipy.sparse

from tests import reference


class PlainGame:
    """The boards of some rules. Payoffs are given later, so that one game serves many."""

    def __init__(self, rules):
        assert not rules.shared_reward
        boards = list(reference.all_boards(rules))
        number, count = {board: i for i, board in enumerate(boards)}, rules.num_actions
        first = set(reference.all_boards(rules, at_start=True))
        self.start = np.array([board in first for board in boards]) / len(first)
        self.shape, self.steps = (len(boards), count, count, 2), rules.max_steps
        rows = list(itertools.product(boards, itertools.product(range(count), repeat=2)))
        self.picks, cells = np.zeros((len(rows), 2, 3)), []  # own, other, robbed
        for row, (board, actions) in enumerate(rows):
            for (after, own, other), p in reference.noisy_outcomes(rules, board, actions).items():
                cells.append((p, row, number[after]))
                self.picks[row] += p * np.array([own, other, other[::-1]]).T
        chances, *indices = zip(*cells, strict=True)
        self.next = scipy.sparse.csr_array((chances, indices), (len(rows), len(boards)))

    def solve(self, payoffs, choose):
        """Reward per step, (2,), when `choose` turns Q (boards, a, b, 2) into V (boards, 2)."""
        values, rewards = np.zeros((self.shape[0], 2)), (self.picks * payoffs).sum(axis=-1)
        for _ in range(self.steps):
            values = choose((rewards + self.next @ values).reshape(self.shape))
        return self.start @ values / self.steps

    def threats(self, payoffs):
        red = self.solve(payoffs, lambda q: q.max(axis=1).min(axis=1))[0]
        return np.array([red, self.solve(payoffs, lambda q: q.max(axis=2).min(axis=1))[1]])

    def frontier(self, payoffs):
        """Many points along it, from weights that are halved until their corners lie close."""

        def corner(weight):
            def choose(q):
                q = q.reshape(len(q), -1, 2)
                return q[np.arange(len(q)), (q @ [weight, 1 - weight]).argmax(axis=1)]

            return self.solve(payoffs, choose)

        def between(low, left, high, right):
            if (high - low) * np.abs(right - left).max() < 2e-5:
                return [np.linspace(left, right, 2 + int(np.abs(right - left).max() / 1e-4))]
            middle = (low + high) / 2, corner((low + high) / 2)
            return between(low, left, *middle) + between(*middle, high, right)

        return np.concatenate(between(1e-6, corner(1e-6), 1 - 1e-6, corner(1 - 1e-6)))


def solutions(points, threats):
    """The five named points, by their definitions."""
    deals = points[(points >= threats).all(axis=1)]
    gains = deals - threats
    return {
        "utilitarian": points[points.sum(axis=1).argmax()],
        "nash": deals[gains.prod(axis=1).argmax()],
        "kalai_smorodinsky": deals[(gains / gains.max(axis=0)).min(axis=1).argmax()],
        "egalitarian": deals[gains.min(axis=1).argmax()],
        "maximin": points[points.min(axis=1).argmax()],
    }
