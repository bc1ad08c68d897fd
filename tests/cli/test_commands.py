import json

import pytest
from PIL import Image

from coin_envs import PRESETS, make_rules
from coin_envs.analysis import evaluate
from coin_envs.policies import save_policy


def test_play(cli):
    outcome = evaluate("tit_for_tat", "defect", method="sample")
    printed = json.loads(cli("play tit_for_tat defect --json"))
    assert printed["episodes"] == 100_000
    assert printed["reward_per_step"] == outcome.reward_per_step.tolist()
    text = cli("play Tit-For-Tat defect")
    assert f"{outcome.reward_per_step[0]:.4f}" in text and f"± {outcome.ci95[0]:.4f}" in text
    assert json.loads(cli("play random random --episodes 1 --json"))["ci95"] == [None, None]
    save_policy("cooperate", "saved.npz")
    assert "0.3465" in cli("play saved.npz cooperate --method exact")


@pytest.mark.parametrize("count", ["2000", "2,000", "2_000", "2e3"])
def test_counts_as_people_type_them(cli, count):
    assert json.loads(cli(f"play random random --episodes {count} --json"))["episodes"] == 2000


def test_rules_lists_the_presets_in_words_that_set_takes(cli):
    listing = cli("rules")
    for name, rules in PRESETS.items():
        assert name in listing
        rows = (line.split() for line in cli(f"rules {name}").splitlines()[2:])
        settings = " ".join(f"--set {field}={value}" for field, value in rows)
        assert make_rules(**json.loads(cli(f"rules {settings} --json"))) == rules
    typed = """--set Max-Steps=1e2 --set asymmetric=True --set 'moves = ["Up", "left"]'"""
    expected = make_rules("pola", max_steps=100, asymmetric=True, moves=["up", "left"])
    assert json.loads(cli(f"rules --rules POLA {typed} --json")) == expected.to_dict()


def test_league(cli):
    assert "pola_tit_for_tat" in cli("league --rules loqa --plot a.png --csv a.csv")
    with Image.open("a.png") as image:
        assert image.width > 1000
    printed = json.loads(cli("league cooperate defect --json"))
    assert printed["standings"]["cooperate"]["self_play"] == pytest.approx(0.3465)


@pytest.mark.parametrize("line", ["play grim random --gif a.gif", "league grim --plot a.png"])
def test_no_file_is_overwritten_without_force(cli, line, tmp_path):
    path = tmp_path / line.split()[-1]
    path.write_text("mine")
    assert "--force" in cli(line, 2)
    assert path.read_text() == "mine"
    cli(f"{line} --force")
    with Image.open(path) as image:
        assert image.format.lower() == path.suffix[1:]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("play tit_for_tta defect", "did you mean 'tit_for_tat'"),
        ("play random", "Missing argument"),
        ("play missing.npz random", "missing.npz"),
        ("play random random --rules loka", "did you mean 'loqa'"),
        ("play random random --set grid=4", "did you mean 'grid_size'"),
        ("play random random --set grid_size", "FIELD=VALUE"),
        ("play random random --set coins=1 --set coins=2", "two values"),
        ("play random random --episodes 1.5", "whole number"),
        ("play random random --episodes 10.000", "ambiguous"),
        ("play random random --seed -1", "seed"),
        ("play random random --gif a.gif --set max_steps=1000000", "at most"),
        ("league --plot a.doc", ".png"),
        ("league --method exact --set grid_size=9", "too large"),
        ("plai", "play"),
    ],
)
def test_a_mistake_is_one_line(cli, line, message):
    error = cli(line, 2)
    assert message in error and error.count("\n") == 1
