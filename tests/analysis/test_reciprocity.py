import io

import numpy as np
import pytest

from coin_envs import make_rules, rollout
from coin_envs.analysis import evaluate, optimum, reciprocity
from coin_envs.policies import Policy, as_policy


class Thief(Policy):
    """The probe's partner as it is defined, reading the clock."""

    def __init__(self, at):
        self.at = at

    def initial_memory(self, n):
        return np.zeros(n, bool)

    def act(self, view, done):
        done = done | (view.took_other[0] & (view.t > self.at))
        nice, greedy = (as_policy(name).act(view, None)[0] for name in ("cooperate", "defect"))
        return np.where(((view.t >= self.at) & ~done)[:, None], greedy, nice), done


@pytest.mark.parametrize(
    ("player", "at", "rules"),
    [(0, 0, make_rules(max_steps=8)), (1, 4, make_rules("asymmetric", max_steps=10, noise=0.3))],
)
def test_a_probe_is_the_difference_of_two_matches(player, at, rules):
    order, count = -1 if player else 1, 4000
    control, probe = (
        rollout(*("tit_for_tat", partner)[::order], rules=rules, episodes=count)
        for partner in ("cooperate", Thief(at))
    )
    thefts = probe.took_other[..., player].astype(int) - control.took_other[..., player]
    gains = (probe.rewards - control.rewards)[..., 1 - player].sum(axis=1, dtype=float)
    options = {"rules": rules, "player": player, "at": at}
    sampled = reciprocity("tit_for_tat", method="sample", episodes=count, **options)
    assert sampled.by_step == pytest.approx(thefts.mean(axis=0)) and not sampled.exact
    exact = reciprocity("tit_for_tat", **options)
    assert exact.exact and exact.by_step[: at + 1] == pytest.approx(0, abs=0.02)
    for name, values in (("retaliation", thefts.sum(axis=1)), ("theft_pays", gains)):
        assert getattr(sampled, name) == pytest.approx(values.mean())
        assert sampled.ci95[name] == pytest.approx(1.959964 * values.std(ddof=1) / count**0.5)
        assert getattr(exact, name) == pytest.approx(values.mean(), abs=2 * sampled.ci95[name])


def test_it_tells_the_scripts_apart():
    meek, greedy, fair, grim = map(reciprocity, ("cooperate", "defect", "tit_for_tat", "grim"))
    assert meek.at == 5 and meek.retaliation == pytest.approx(0) and meek.duration is None
    assert meek.theft_pays > 1 and greedy.theft_pays > 0
    assert "retaliation" not in str(greedy) and greedy.duration is None  # it has no memory
    assert fair.theft_pays < 0 < fair.retaliation < grim.retaliation
    assert fair.duration < grim.duration and grim.theft_pays < fair.theft_pays
    assert f"{grim.retaliation:.3f}" in str(grim) and "<table" in grim._repr_html_()
    figure = grim.plot()
    assert figure.axes[1].lines[0].get_ydata()[-1] == pytest.approx(grim.theft_pays)
    figure.savefig(io.BytesIO())


def test_an_outcome_plots_its_steps():
    outcome = evaluate("grim", "defect")
    red, blue = outcome.plot().axes[2].lines[:2]
    assert np.array_equal(
        np.stack([red.get_ydata(), blue.get_ydata()], 1), outcome.by_step.took_other
    )


@pytest.mark.parametrize("options", [{"at": 20}, {"at": -1}, {"max_steps": 10**6}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        reciprocity("grim", **options)


def test_an_agent_keeps_its_seat_and_its_rules():
    deal = optimum("asymmetric", max_steps=6)
    probe = reciprocity(deal.blue)
    assert (probe.player, probe.rules) == ("blue", deal.rules)
    assert str(probe) == str(reciprocity(deal, player="blue", rules=deal.rules.to_dict()))
    assert reciprocity(deal).player == "red"


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("mixed_motive", "both players together"),
        ({"payoffs": ((1, 1, -2), (1, 1, 2))}, "blue gets"),
    ],
)
def test_rules_without_theft_are_refused(rules, reason):
    with pytest.raises(ValueError, match=f"no theft.*{reason}"):
        reciprocity("tit_for_tat", rules=rules)
