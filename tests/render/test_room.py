"""The text and the pictures of a coin room."""

import numpy as np
import pytest

from coin_envs import make_rules
from coin_envs.render.room import room_image, room_text

POSITIONS, HEADINGS = np.array([(2, 1), (0, 4)]), np.array([1, 2])
COINS = np.zeros((2, 4, 5), bool)
COINS[0, 0, 0] = COINS[1, 3, 2] = True


def test_text():
    assert room_text(POSITIONS, HEADINGS, COINS).splitlines() == [
        "#############",
        "# r . . . Bv#",
        "# . . . . . #",
        "# . R>. . . #",
        "# . . b . . #",
        "#############",
    ]


@pytest.mark.parametrize("name", ["meltingpot", "socialjax"])
def test_pictures_show_headings_picks_and_only_what_a_window_holds(name):
    rules = make_rules(name, grid_size=(4, 5))

    def draw(headings=HEADINGS, coins=COINS, **options):
        return room_image(rules, POSITIONS, headings, coins, **options)

    picks = [np.array([row, [False, False]]) for row in ([True, False], [False, True])]
    pictures = [draw((heading, 0)) for heading in range(4)] + [draw(took=took) for took in picks]
    assert len({picture.tobytes() for picture in [draw(), *pictures]}) == 7

    def window(coins):
        picture = draw((2, 0), coins, window=0)
        assert picture.shape[0] % 16 == picture.shape[1] % 16 == 0
        return picture[:, draw().shape[1] :]

    # Red faces down, so it sees blue's coin in row 3, but not its own two rows behind it.
    only_blues, only_reds = (COINS & np.array(kept)[:, None, None] for kept in np.eye(2) == 0)
    assert (window(only_blues) == window(COINS)).all()
    assert (window(only_reds) != window(COINS)).any()
