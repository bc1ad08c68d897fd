import copy
import csv
import io
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import pytest
from matplotlib.text import Text

import coin_envs
from coin_envs.analysis import best_response, evaluate, league
from coin_envs.learn import exploit
from coin_envs.policies import as_policy
from coin_envs.policies.scripts import scripts_for
from tests.agents import Recurrent
from tests.games import assert_same

NAMES = ["=1+1", "<b>&amp;", r"$\frac$", "_[red]\x1b[2J", "pair"]


@pytest.fixture(scope="module")
def table():
    policies = ["tit_for_tat", "cooperate", "defect", Recurrent(), "random"]
    return league(dict(zip(NAMES, policies, strict=True)), rules="asymmetric", episodes=50)


def test_pairs_and_standings(table):
    def reward(blue):
        return evaluate("tit_for_tat", blue, rules="asymmetric").reward_per_step[0]

    assert_same(table[NAMES[0], NAMES[2]], evaluate("tit_for_tat", "defect", rules="asymmetric"))
    best = best_response("tit_for_tat", rules="asymmetric", player="blue")
    figures = [reward("tit_for_tat"), reward("defect"), reward("cooperate")]
    figures += [best.reward_per_step, best.opponent_reward_per_step, True]
    assert list(vars(table.standings[NAMES[0]]).values())[:6] == figures
    recurrent = table.standings[NAMES[3]]
    assert (recurrent.exact, recurrent.best_response_gets) == (False, None)
    with pytest.raises(KeyError, match="did you mean 'pair'"):
        table["pair", "pairs"]


def test_a_row_holds_the_pay_of_one_seat(table):
    def reward(red, blue, player):
        return evaluate(red, blue, rules="asymmetric").reward_per_step[player]

    for player, order in ((0, 1), (1, -1)):
        row = table.to_rows(player=player)[0]
        assert row["self_play"] == reward("tit_for_tat", "tit_for_tat", player)
        assert row["vs_defect"] == reward(*("tit_for_tat", "defect")[::order], player)
        assert row["cooperate_gets"] == reward(*("cooperate", "tit_for_tat")[::order], player)
        best = best_response("tit_for_tat", rules="asymmetric", player=player)
        assert row["exploiter_gets"] == best.reward_per_step
    red, blue = str(table).split("Blue's reward per step")
    assert f"{reward('cooperate', 'defect', 1):.3f}" in blue
    assert f"{reward('defect', 'defect', 0):.3f}" in red
    assert f"{reward('defect', 'defect', 0):.3f}" not in blue


def test_a_shared_reward_is_named_so():
    shared = league(["defect"], shared_reward=True)
    assert "Shared reward" in str(shared) and "Red's" not in str(shared)
    assert "shared reward" in str(shared["defect", "defect"])
    with pytest.raises(ValueError, match="symmetric"):
        shared.to_rows(player="blue")


def test_the_exploiter_of_what_cannot_be_solved_is_a_lower_bound():
    policy, options = Recurrent(), {"episodes": 40, "max_steps": 8}
    alone = league({"gru": policy}, **options)
    scripts = scripts_for(alone.rules)
    earned = {name: evaluate(policy, name, **options).reward_per_step[1] for name in scripts}
    row = alone.standings["gru"]
    assert row.lower_bound and row.exploiter_gets == max(earned.values()) == earned[row.exploiter]
    assert f">=~{row.exploiter_gets:.3f}" in str(alone) and r"\geq" in alone.to_latex()
    # The same policy as tit_for_tat, but hidden from the solver: an entry beats every script.
    hidden = copy.copy(as_policy("tit_for_tat"))
    hidden.memory_states, hidden.player = None, 0
    best = best_response("tit_for_tat", player="blue")
    row = league({"hidden": hidden, "best": best.policy}, episodes=5000).standings["hidden"]
    assert (row.exploiter, row.lower_bound) == ("best", True)
    assert row.exploiter_gets == pytest.approx(
        best.reward_per_step, abs=2 * row.ci95["exploiter_gets"]
    )


def test_a_search_attacks_what_cannot_be_solved_and_the_table_says_so():
    hidden = copy.copy(as_policy("tit_for_tat"))
    hidden.memory_states, hidden.player = None, 0
    entries, search = {"hidden": hidden, "grim": "grim"}, partial(exploit, steps=0, episodes=2000)
    weak, strong = (league(entries, episodes=2000, exploiter=each) for each in (None, search))
    found = search(hidden, progress=False)
    assert strong.standings["hidden"].exploiter_gets == found.reward_per_step
    assert found.reward_per_step > weak.standings["hidden"].exploiter_gets + 0.005
    assert [row["attack"] for row in strong.to_rows()] == ["search", "best response"]
    assert "scripts and entries" in str(weak) and r"& search \\" in strong.to_latex()


def test_no_pair_is_played_twice():
    class Counting(ThreadPoolExecutor):
        jobs = 0

        def submit(self, job):
            self.jobs += 1
            return super().submit(job)

    entries = {"a": ["defect", "grim"], "b": "Defect", "c": "cooperate", "d": "grim"}
    with Counting(1) as executor:
        league(entries, executor=executor)
    assert executor.jobs == 3 * 3 + 3  # the pairs of three policies, and their best responses


def test_names_stay_text(table):
    text, page = str(table), table._repr_html_()
    assert "_[red]\\x1b[2J" in text and "\x1b" not in text and "~ sampled over 50" in text
    assert "&lt;b&gt;&amp;amp;" in page and "<b>" not in page
    figure = table.plot()
    figure.savefig(io.BytesIO())  # a formula that does not parse would raise
    labels = [each.get_text().strip() for each in figure.findobj(Text)]
    assert labels.count("_[red]\\x1b[2J") >= 3  # on both axes, and in the legend
    latex = table.to_latex()
    assert r"\$\textbackslash{}frac\$ &" in latex and r"\_{[}red{]}" in latex
    assert r"\textless{}b\textgreater{}\&amp; &" in latex and latex.isascii()


def test_csv_and_json(table, tmp_path):
    table.to_csv(tmp_path / "league.csv")
    table.to_json(tmp_path / "league.json")
    with (tmp_path / "league.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    saved = json.loads((tmp_path / "league.json").read_text())
    assert len(rows) == len(saved["pairs"]) == 25
    assert (rows[2]["red"], saved["pairs"][2]["red"]) == ("'=1+1", "=1+1")
    rewards = table[NAMES[0], NAMES[2]].reward_per_step.tolist()
    assert [float(rows[2][f"{p}_reward_per_step"]) for p in ("red", "blue")] == rewards
    assert saved["pairs"][2]["reward_per_step"] == rewards
    assert json.loads(rows[0]["rules"]) == saved["rules"] == table.rules.to_dict()
    assert float(rows[0]["red_vs_defect"]) == table.standings[NAMES[0]].vs_defect
    assert rows[0]["version"] == saved["version"] == coin_envs.__version__


@pytest.mark.slow
def test_an_executor_changes_nothing():
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(1, spawn) as processes:
        for method in ("auto", "sample"):
            options = {"entries": ["grim", "random"], "method": method, "episodes": 500}
            expected = str(league(**options))
            for executor in (threads, processes):
                assert str(league(**options, executor=executor)) == expected


def test_the_default_entries_are_the_scripts_that_fit():
    assert league(rules="jaxmarl").names == ("random", "defect", "cooperate", "tit_for_tat", "grim")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([], "at least one"),
        ("defect", "dict"),
        (["grim"] * 2, "two entries"),
        ({1: "grim"}, "text"),
        ({"none": []}, "no members"),
        ([["grim", "defect"]], "needs a name"),
    ],
)
def test_bad_entries(entries, message):
    with pytest.raises((ValueError, TypeError), match=message):
        league(entries)
