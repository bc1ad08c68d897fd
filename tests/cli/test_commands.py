import json
import re

import pytest
from PIL import Image

from coin_envs import PRESETS, make_rules
from coin_envs.analysis import evaluate, reciprocity
from coin_envs.policies import save_policy


def test_play(cli):
    outcome = evaluate("tit_for_tat", "defect", method="sample")
    printed = json.loads(cli("play tit_for_tat defect --method sample --json"))
    assert printed["episodes"] == 100_000
    assert printed["reward_per_step"] == outcome.reward_per_step.tolist()
    text = cli("play Tit-For-Tat defect --method sample")
    assert f"{outcome.reward_per_step[0]:.4f}" in text and f"± {outcome.ci95[0]:.4f}" in text
    assert json.loads(cli("play random random --method sample --episodes 1 --json"))["ci95"] == [
        None,
        None,
    ]
    save_policy("cooperate", "saved.npz", rules="default")
    assert "0.3465" in cli("play saved.npz cooperate")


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


def test_amtft_and_the_table_of_both_rewards(cli, tmp_path):
    line = "league amtft:utilitarian amtft:maximin --rules mixed_motive --episodes 200 --matrix"
    rows = cli(f"{line} --latex m.tex --csv m.csv").splitlines()[3:]
    rewards = [list(map(float, re.findall(r"\d\.\d+", row))) for row in rows]
    assert rewards[0][:2] == pytest.approx([1.03, 2.77], abs=0.08)
    assert rewards[1][2:] == pytest.approx([1.40, 1.67], abs=0.08)
    assert "red \\textbackslash{} blue" in (tmp_path / "m.tex").read_text()


def test_files_for_a_paper_hold_no_path_and_no_type_3_font(cli, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        save_policy("grim", f"{folder}/β.npz", rules="default")
    cli(f"league {tmp_path}/a/β.npz {tmp_path}/b/β.npz --latex t.tex --csv t.csv --plot t.pdf")
    latex, figure = (tmp_path / "t.tex").read_text(), (tmp_path / "t.pdf").read_bytes()
    assert r"a/{\ensuremath{\beta}}.npz &" in latex and latex.isascii()
    assert tmp_path.name not in (tmp_path / "t.csv").read_text("utf-8")
    assert b"/Type3" not in figure and b"/FontFile2" in figure


def test_files_go_under_a_tilde_into_folders_that_do_not_exist_yet(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    cli("league grim --csv=~/a/b.csv --latex=~/c/d/e.tex")
    cli("play grim defect --set max_steps=2 --gif=~/f/g.gif --filmstrip=~/h/i.pdf")
    cli("probe grim --set max_steps=4 --plot=~/j/k.svg")
    cli("record grim grim ~/data --episodes 2")
    files = {p.name: p.read_bytes() for p in (tmp_path / "home").rglob("*.*")}
    starts = {"b.csv": b"red,", "e.tex": b"% ", "g.gif": b"GIF", "i.pdf": b"%PDF", "k.svg": b"<?x"}
    assert all(files[name].startswith(start) for name, start in starts.items())
    assert "manifest.json" in files and [p.name for p in tmp_path.iterdir()] == ["home"]


def test_names_and_folders_of_seeds(cli, tmp_path):
    for seed, script in ((10, "defect"), (2, "cooperate")):
        (folder := tmp_path / "lr=1" / f"seed-{seed}").mkdir(parents=True)
        for player in ("red", "blue"):
            save_policy(script, folder / f"{player}.npz", rules="default")
    line = "league lr=1 ours=lr=1 one=lr=1/seed-2 mixed=tft mixed=always_defect --json"
    rows = json.loads(cli(line))["standings"]
    assert list(rows) == ["lr=1", "ours", "one", "mixed"]
    for name, members in (("ours", [0.3465, 0]), ("one", [0.3465]), ("mixed", [0.3465, 0])):
        assert [m["self_play"] for m in rows[name]["members"]] == pytest.approx(members, abs=1e-4)
    played = json.loads(cli("play lr=1 cooperate --method exact --json"))
    assert played["reward_per_step"][0] == pytest.approx(rows["ours"]["vs_cooperate"])
    assert "over 2 seeds" in cli("play lr=1 lr=1 --method exact")
    assert len(json.loads(cli("probe lr=1 --json"))) == 2


def test_probe_and_frontier(cli):
    printed = json.loads(cli("probe tft --at 3 --player blue --json"))
    assert printed["retaliation"] == reciprocity("tit_for_tat", at=3, player="blue").retaliation
    points = json.loads(cli("frontier --json"))["points"]
    assert max(map(sum, points)) == pytest.approx(0.693)


def test_exploit(cli):
    printed = json.loads(cli("exploit tft --json"))
    assert printed["reward_per_step"] == pytest.approx(0.364357, abs=1e-5)
    assert (printed["exact"], printed["lower_bound"], printed["player"]) == (True, False, "red")
    line = "exploit cooperate --set grid_size=6 --set max_steps=6 --steps 0 --episodes 50"
    printed, text = json.loads(cli(f"{line} --json")), cli(line)
    assert printed["lower_bound"] and "lower bound" in text and printed["name"] in text


def test_the_new_fields(cli):
    printed = json.loads(cli("play tft tft --set noise=0.1 --method exact --json"))
    assert printed["reward_per_step"] == pytest.approx([0.288412] * 2, abs=1e-5)
    assert "edges=walls" in cli("rules")
    assert "#" * 16 in cli("play grim grim --rules mate --set max_steps=1 --watch")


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
        ("play", "Missing argument"),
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
        ("play grim grim --gif a.mp4", "must end in .gif"),
        ("play grim grim --filmstrip a.gif", ".pdf"),
        ("play grim grim --filmstrip a.png --frames 0-21", "from 0 to 20"),
        ("play grim grim --frames 3", "--filmstrip"),
        ("play grim grim --tolerance 0,01", "ambiguous"),
        ("play human grim", "needs a terminal"),
        ("play human human", "only one"),
        ("play grim grim --watch --json", "--json"),
        ("play grim grim --set noise=10%", "noise must be a number"),
        ("league grim grim", "two entries"),
        ("league =grim", "NAME=POLICY"),
        ("league --csv a.tex --latex a.tex", "both name"),
        ("league --latex a.pdf", ".tex"),
        ("probe grim --at 20", "from 0 to 19"),
    ],
)
def test_a_mistake_is_one_line(cli, line, message):
    error = cli(line, 2)
    assert message in error and error.count("\n") == 1
