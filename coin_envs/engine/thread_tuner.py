"""Choose a batch's number of threads by timing its steps.

No fixed rule fits every machine: what a thread saves depends on the caches and on what else is
running, and what it costs depends on the operating system. The games never depend on the choice.
"""

from coin_envs.engine import threads

LEAST_BYTES = 2**18  # of observations for each thread; fewer are written before it wakes up
TRIAL_STEPS = 6  # for each number of threads. The first only moves the data between the caches.
SHORTEST_REST, LONGEST_REST = 64, 1024  # steps between two trials
_THREAD_COST = 0.1  # an exponent: twice the threads must be 2**0.1 = 1.07 times as fast


class ThreadTuner:
    """Now and then tries half and twice the current number of threads, and keeps the fastest.

    The rest between trials doubles for as long as they confirm the choice.

    Attributes:
        best: The number of threads that won the last trial.
    """

    def __init__(self, games: int, first: int, most: int) -> None:
        self.best, self._games, self._most = first, games, most
        self._rest = SHORTEST_REST
        self._steps_left = 2  # the first steps compile kernels and touch new memory
        self._untried: list[int] = []
        self._seconds: dict[int, float] = {}
        self._use(first)

    def after_step(self, seconds: float) -> list[tuple[int, int]]:
        """Note how long a step took, and return the range of games of each thread for the next."""
        self._steps_left -= 1
        if self._seconds and self._steps_left < TRIAL_STEPS - 1:
            self._seconds[self._threads] += seconds
        if self._steps_left <= 0:
            self._next_phase()
        return self._parts

    def _next_phase(self) -> None:
        if not self._seconds:  # a rest has ended
            others = {(self.best + 1) // 2, min(2 * self.best, self._most)} - {self.best}
            self._untried = [*sorted(others), self.best]
        if self._untried:
            self._use(self._untried.pop())
            self._seconds[self._threads], self._steps_left = 0.0, TRIAL_STEPS
            return
        winner = min(self._seconds, key=lambda n: self._seconds[n] * n**_THREAD_COST)
        self._rest = min(2 * self._rest, LONGEST_REST) if winner == self.best else SHORTEST_REST
        self.best, self._seconds, self._steps_left = winner, {}, self._rest
        self._use(winner)

    def _use(self, count: int) -> None:
        self._threads, self._parts = count, threads.split(self._games, 0, count)


def tuner_for(games: int, obs_bytes: int) -> ThreadTuner | None:
    """Return a tuner for a batch, or `None` if a second thread cannot pay."""
    most = min(threads.usable_cores(), obs_bytes // LEAST_BYTES)
    return ThreadTuner(games, len(threads.split(games, obs_bytes)), most) if most > 1 else None
