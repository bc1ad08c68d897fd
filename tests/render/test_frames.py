import dataclasses

import numpy as np
import pytest
from PIL import Image

from coin_envs import make_rules, rollout
from coin_envs.core.boards import pack_board
from coin_envs.core.transition import ABSENT, Board, Picks
from coin_envs.render.board import point_in
from coin_envs.render.frames import frames_of
from coin_envs.render.pictures import frame_image, frame_text

RIGHT, LEFT, DOWN, UP = range(4)
START = Board(0, 4, 5, ABSENT)
THEFT = Board(2, 5, ABSENT, 6), (LEFT, RIGHT), Picks(False, False, False, True)


def frame_after(rules, board, actions, picks, names=None):
    steps = (pack_board(START), None, None), (pack_board(board), actions, picks.took)
    return list(frames_of(rules, steps, names))[1]


def test_the_text_names_the_players_their_moves_and_a_theft():
    frame = frame_after(make_rules(), *THEFT, ("grim", "x\x1b[2J"))
    lines = frame_text(frame).splitlines()
    assert lines[0] == "step 1 of 20"
    assert lines[-2].split() == ["R", "red:", "grim", "score", "-2", "left"]
    assert lines[-1] == r"B blue: x\x1b[2J  score   1  right, steals red's coin"


def test_walls_and_noise_are_told():
    rules, nothing = make_rules(edges="walls", noise=0.5), Picks(*[False] * 4)
    frame = frame_after(rules, Board(0, 7, 5, ABSENT), (UP, LEFT), nothing)
    assert [frame.deed(0), frame.deed(1)] == ["up, hits the wall", "chose left, slips down"]


def test_the_picture_shows_the_moves_and_the_stolen_coin():
    image = frame_image(frame_after(make_rules(), *THEFT))

    def color(cell, x, y):
        return image.getpixel(tuple(map(round, point_in(3, cell, x, y))))

    red, blue, white = (0xD5, 0x5E, 0), (0, 0x72, 0xB2), (255, 255, 255)
    assert color(0, 0.1, 0.41) == color(2, 0.97, 0.41) == red  # its move wraps around the board
    assert color(4, 0.9, 0.59) == blue and color(4, 0.1, 0.59) == white
    assert color(5, 0.8, 0.2) == red  # the stamp on red's coin, in the thief's cell
    assert color(5, 0.06, 0.94) != white and max(color(5, 0.5, 0.98)) < 60


@pytest.mark.parametrize("rules", ["asymmetric", "pax", "loqa3"])
def test_frames_follow_the_first_episode_of_rollout(rules):
    played = rollout("grim", "defect", rules=rules, seed=4, episodes=1)
    names, seats = ["_a", r"$\frac$", "c"][: played.rules.players], range(played.rules.players)
    frames = played._frames(0, names)
    assert np.array_equal([each.scores for each in frames[1:]], played.rewards[0].cumsum(axis=0))
    moves = [[played.rules.moves.index(each.move(p)) for p in seats] for each in frames[1:]]
    assert moves == played.actions[0].tolist()
    step = int(played.took_other[0, :, 1].argmax()) + 1
    start, theft = played.plot(names=names, steps=[0, step]).axes
    assert "steals" not in start.get_xlabel() and "blue steals" in theft.get_xlabel()
    assert theft.get_title() == f"step {step}"


def test_episodes_that_were_changed_are_drawn_from_their_observations_or_refused():
    def reversed_order(played):
        arrays = {k: v[::-1] for k, v in vars(played).items() if isinstance(v, np.ndarray)}
        return dataclasses.replace(played, **arrays)

    played = rollout("grim", "defect", episodes=2)
    assert reversed_order(played).to_text(episode=1) == played.to_text(episode=0)
    with pytest.raises(ValueError, match="cannot be read from observations"):
        reversed_order(rollout("defect", rules="loqa3", episodes=2)).to_text()


def test_a_room_is_drawn_with_a_window_on_request(tmp_path):
    played, widths = rollout("defect", rules="meltingpot", episodes=1, max_steps=3), []
    for window in (None, "blue"):
        played.save_gif(tmp_path / "a.gif", steps=range(2), window=window)
        with Image.open(tmp_path / "a.gif") as gif:
            widths.append(gif.width)
            assert gif.n_frames == 2
    assert widths[1] > 1.5 * widths[0]
    with pytest.raises(ValueError, match="only a coin room has windows"):
        rollout("defect", episodes=1).plot(window="red")
