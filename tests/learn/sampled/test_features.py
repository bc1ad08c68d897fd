"""What the shaping network reads from observations, against what the game says happened."""

import numpy as np
import pytest

from coin_envs import make_rules, rollout

torch = pytest.importorskip("torch")

from coin_envs.learn.sampled.features import Features, OwnView  # noqa: E402


def features_of(played, player):
    """The board's features and the picks, as 0 and 1, at each of the T + 1 observations."""
    reader, obs = Features(played.rules), torch.tensor(played.obs[:, :, player]).float()
    own = OwnView(played.rules, player)(obs.flatten(0, 1))
    places = reader.places(own.view(*obs.shape[:2], -1))
    before = torch.cat([torch.zeros_like(places[:, :1]), places[:, :-1]], 1)
    features = reader(places, before).numpy()
    assert features.shape[-1] == reader.size
    return features[..., :-4], features[..., -4:] / 2


def true_picks(played, player):
    own, other, rival = played.took_own, played.took_other, 1 - player
    return np.stack([own[..., player], other[..., player], other[..., rival], own[..., rival]], -1)


@pytest.mark.parametrize("player", [0, 1])
@pytest.mark.parametrize(
    "rules",
    ["loqa", "pola", "marltoolbox", "mfos", "jaxmarl", make_rules("mate", grid_size=4, noise=0.2)],
    ids=["loqa", "pola", "marltoolbox", "mfos", "jaxmarl", "walls and noise"],
)
def test_two_observations_show_who_took_which_coin(rules, player):
    played = rollout("defect", "random", rules=rules, episodes=20)
    _, picks = features_of(played, player)
    assert not picks[:, 0].any() and picks.any((0, 1)).all()
    np.testing.assert_array_equal(picks[:, 1:], true_picks(played, player))


@pytest.mark.parametrize("rules", ["pax", make_rules(obs_view="egocentric", grid_size=4)])
def test_under_the_egocentric_view_a_certain_pick_is_right_and_most_are_certain(rules):
    played = rollout("defect", "random", rules=rules, episodes=50)
    picks, truth = features_of(played, 1)[1][:, 1:], true_picks(played, 1)
    certain = np.isin(picks, (0, 1))
    np.testing.assert_array_equal(picks[certain], truth[certain])
    assert certain.mean() > 0.7 and picks[truth].mean() > 0.5


@pytest.mark.parametrize("edges", ["wrap", "walls"])
def test_the_features_tell_boards_apart_except_for_shifts_of_one_that_wraps(edges):
    played = rollout("random", "random", rules=make_rules(edges=edges), episodes=1000)
    boards = features_of(played, 0)[0]
    # Two players and a coin of either color on a free cell: 9 * (8 + 8 * 7) * 2 boards.
    expected = 1152 if edges == "walls" else 1152 // 9
    assert len({row.tobytes() for row in boards.reshape(-1, boards.shape[-1])}) == expected
