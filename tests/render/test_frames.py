import numpy as np
import pytest
from coin_envs.analysis.watching import live_frames

from coin_envs import make_rules, rollout
from coin_envs.core.transition import ABSENT, Board, Picks
from coin_envs.policies import as_policy
from coin_envs.render.board import point_in
from coin_envs.render.filmstrip import filmstrip
from coin_envs.render.frames import first_frame
from coin_envs.render.moves import step_image
from coin_envs.render.text import frame_text

RIGHT, LEFT, DOWN, UP = range(4)
START = Board(0, 4, 5, ABSENT)
THEFT = Board(2, 5, ABSENT, 6), (LEFT, RIGHT), Picks(False, False, False, True)


def test_the_text_names_the_players_their_moves_and_a_theft():
    frame = first_frame(make_rules(), START, ("grim", "x\x1b[2J")).after(*THEFT)
    lines = frame_text(frame).splitlines()
    assert lines[0] == "step 1 of 20"
    assert lines[-2].split() == ["R", "red:", "grim", "score", "-2", "left"]
    assert lines[-1] == r"B blue: x\x1b[2J  score   1  right, steals red's coin"


def test_walls_and_noise_are_told():
    first = first_frame(make_rules(edges="walls", noise=0.5), START, None)
    frame = first.after(START._replace(blue=7), (UP, LEFT), first.picks)
    assert [frame.deed(0), frame.deed(1)] == ["up, hits the wall", "chose left, slips down"]


def test_the_picture_shows_the_moves_and_the_stolen_coin():
    image = step_image(first_frame(make_rules(), START, None).after(*THEFT))

    def color(cell, x, y):
        return image.getpixel(tuple(map(round, point_in(3, cell, x, y))))

    red, blue, white = (0xD5, 0x5E, 0), (0, 0x72, 0xB2), (255, 255, 255)
    assert color(0, 0.1, 0.41) == color(2, 0.97, 0.41) == red  # its move wraps around the board
    assert color(4, 0.9, 0.59) == blue and color(4, 0.1, 0.59) == white
    assert color(5, 0.8, 0.2) == red  # the stamp on red's coin, in the thief's cell
    assert color(5, 0.06, 0.94) != white and max(color(5, 0.5, 0.98)) < 60


@pytest.mark.parametrize("rules", ["asymmetric", "pax"])
def test_frames_follow_the_first_episode_of_rollout(rules):
    played = rollout("grim", "defect", rules=rules, seed=4, episodes=1)
    pair = as_policy("grim"), as_policy("defect")
    frames = list(live_frames(*pair, played.rules, 4, ("_a", r"$\frac$")))
    assert np.array_equal([each.scores for each in frames[1:]], played.rewards[0].cumsum(axis=0))
    moves = [[played.rules.moves.index(each.move(p)) for p in (0, 1)] for each in frames[1:]]
    assert moves == played.actions[0].tolist()
    step = int(played.took_other[0, :, 1].argmax()) + 1
    start, theft = filmstrip(frames, [0, step]).axes
    assert "steals" not in start.get_xlabel() and "blue steals" in theft.get_xlabel()
    assert theft.get_title() == f"step {step}"
