"""How large a problem the solver takes. Past these limits it refuses before it starts."""

from coin_envs.core.boards import board_count
from coin_envs.core.rules import Rules

MAX_BOARDS = 2**15  # 5x5 with one coin, and 3x3 with two
MAX_ROWS = 2**24  # in a table: times x memories x boards
MAX_STATES = 2**24  # in a pair of policies: boards x red's memories x blue's memories
MAX_LISTED_STATES = 2**21  # in a `Product`, which keeps every state's successors
MAX_KEPT_VALUES = 50_000_000  # states x steps in an exact learner, which keeps each one's value
MAX_COSTS = 2**26  # steps x states x lengths of a punishment, whose costs amTFT keeps
# The most work, in states x steps, under method="auto" and under method="exact".
AUTO_BUDGET = 100_000_000
EXACT_BUDGET = 2_000_000_000


class UnsolvableError(ValueError):
    """There is no exact answer for these policies or rules."""


def check_boards(rules: Rules) -> None:
    """Refuse a game that has too many boards to list."""
    try:
        boards = board_count(rules)
    except ValueError as error:  # a room, or more than two players
        raise UnsolvableError(str(error)) from None
    if boards > MAX_BOARDS:
        raise UnsolvableError(
            f"the board is too large to solve: {rules.grid_size}x{rules.grid_size} with "
            f"{rules.coins} coin(s); the limits are 5x5 with one coin and 3x3 with two"
        )


def check_rows(rules: Rules, times: int, memories: int) -> None:
    """Refuse a table that would be too large."""
    check_boards(rules)
    rows = times * memories * board_count(rules)
    if rows > MAX_ROWS:
        raise UnsolvableError(
            f"a table of {times:,} time(s) x {memories:,} memory state(s) x "
            f"{board_count(rules):,} boards is past the limit of {MAX_ROWS:,} rows"
        )


def check_work(states: int, steps: int, budget: int, most_states: int = MAX_STATES) -> None:
    """Refuse to follow so many states over so many steps."""
    if states > most_states or states * steps > budget:
        raise UnsolvableError(
            f"{states:,} states x {steps:,} steps is too much to solve: the limits are "
            f"{most_states:,} states, and {budget:,} for states x steps"
        )
