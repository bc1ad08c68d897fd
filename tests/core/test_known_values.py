"""Exact rewards under the later fields, against an independent enumeration."""

import pytest

from coin_envs import make_rules
from coin_envs.analysis import evaluate

NOISY = make_rules(noise=0.1)


@pytest.mark.parametrize(
    ("rules", "red", "blue", "expected"),
    [
        ("mate", "cooperate", "cooperate", (0.254230, 0.254230)),
        ("mate", "cooperate", "defect", (-0.188794, 0.483851)),
        ("mixed_motive", "defect", "defect", (0.273608, 0.547215)),
        (NOISY, "cooperate", "defect", (-0.231980, 0.566790)),
        (NOISY, "tit_for_tat", "tit_for_tat", (0.288412, 0.288412)),
    ],
)
def test_known_values(rules, red, blue, expected):
    exact = evaluate(red, blue, rules=rules, method="exact")
    assert exact.reward_per_step == pytest.approx(expected, abs=1e-5)
    sampled = evaluate(red, blue, rules=rules, method="sample", episodes=20_000)
    assert (abs(sampled.reward_per_step - expected) < 2 * sampled.ci95).all()
