import numpy as np
import pytest
from PIL import Image

import coin_envs
from coin_envs.core.transition import ABSENT, Board
from coin_envs.render.board import board_image, board_text


def test_text_shows_everything_on_a_cell():
    rows = board_text(2, Board(1, 1, 2, ABSENT)).splitlines()
    assert rows[1::2] == ["|    | RB |", "| r  |    |"]


def test_walls_are_seen():
    board = Board(1, 1, 2, ABSENT)
    rows = board_text(2, board, walls=True).splitlines()
    assert rows == ["#" * 11, "#    | RB #", "#----+----#", "# r  |    #", "#" * 11]
    for side in (2, 3, 7, 64):
        walled, open_ = (board_image(side, board, walls=walls) for walls in (True, False))
        assert walled[:4].max() < 60 and walled[:, -4:].max() < 60 and open_[:2].min() == 255


def test_each_thing_of_eight_players_has_a_shape_of_its_own():
    inks = []
    for thing in range(16):
        cells = [ABSENT] * 16
        cells[thing] = 4
        inks.append(np.array(Image.fromarray(board_image(3, Board(*cells))).convert("L")) < 200)
    assert all((inks[a] != inks[b]).sum() > 500 for a in range(16) for b in range(a))


@pytest.mark.parametrize("side", [2, 3, 64])
def test_things_on_one_cell_all_show(side):
    crowded = board_image(side, Board(0, 0, 0, 0))
    assert crowded.shape[0] == crowded.shape[1] and crowded.shape[0] % 16 == 0
    pair = board_image(side, Board(0, 0, ABSENT, ABSENT)).astype(int)
    warmth = pair[..., 0] - pair[..., 2]
    assert warmth.max() > 150 and warmth.min() < -150


@pytest.mark.parametrize("rules", ["default", "pax", "lola_dice"])
def test_a_gif_has_a_frame_for_each_board(rules, tmp_path):
    rules = coin_envs.make_rules(rules, max_steps=4)
    coin_envs.rollout("defect", "random", episodes=2, rules=rules).save_gif(tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 5
