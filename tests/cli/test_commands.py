import json

import pytest
from PIL import Image

from coin_envs import PRESETS, make_rules
from coin_envs.analysis import evaluate, reciprocity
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
            save_policy(script, folder / f"{player}.npz")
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
    assert (printed["exact"], printed["lower_bound"], printed["player"]) == (True, False, "blue")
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
