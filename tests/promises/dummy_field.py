"""A pytest plugin that gives `Rules` one more field, as a later release might, and its tests.

`test_new_field.py` runs this in a process of its own. The field is added to the source as it is
imported, so the package's files stay as they are and their compiled kernels can be used.
"""

import ast
import dataclasses
import importlib
import importlib.machinery
import sys

import pytest

MODULE = "coin_envs.core.rules"


class WithDummyField(importlib.machinery.SourceFileLoader):
    @classmethod
    def find_spec(cls, name, path, target=None):
        if name != MODULE:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        spec.loader = cls(name, spec.origin)
        return spec

    def get_code(self, name):
        tree = ast.parse(self.get_source(name))
        (rules,) = (node for node in tree.body if getattr(node, "name", None) == "Rules")
        rules.body += ast.parse("dummy: bool = False").body
        return compile(tree, self.path, "exec")


def install():
    """Add the field, and let `dummy=True` play as `tie="red"` does."""
    sys.meta_path.insert(0, WithDummyField)
    params = importlib.import_module("coin_envs.core.params")
    plain = params.params_of
    params.params_of = lambda rules, *more, **options: plain(
        dataclasses.replace(rules, tie="red") if rules.dummy else rules, *more, **options
    )


install()

from coin_envs import Rules, make_rules  # noqa: E402
from coin_envs.analysis import best_response, evaluate  # noqa: E402
from coin_envs.datasets import EpisodeDataset, record  # noqa: E402
from coin_envs.policies import TablePolicy, as_policy, save_policy  # noqa: E402

DUMMY = make_rules(dummy=True)


def test_the_field_is_stored_only_when_it_is_set():
    assert "dummy" not in Rules().to_dict() and "dummy" not in repr(Rules())
    assert make_rules(**DUMMY.to_dict()) == DUMMY != Rules()


def test_the_solver_does_not_drop_the_field():
    def solved(rules):
        pair = evaluate("defect", "defect", rules=rules, method="exact")
        return [*pair.reward_per_step, best_response("defect", rules=rules).reward_per_step]

    assert solved(Rules()) != pytest.approx(solved(DUMMY), abs=0.01)
    assert solved(DUMMY) == pytest.approx(solved(Rules(tie="red")), abs=1e-12)


def test_a_policy_is_not_carried_across_the_field(tmp_path):
    save_policy("defect", tmp_path / "dummy.npz", rules=DUMMY)
    made_for_dummy, plain = as_policy(tmp_path / "dummy.npz"), TablePolicy.from_policy("defect")
    assert made_for_dummy.rules == DUMMY
    for policy, rules in ((made_for_dummy, Rules()), (plain, DUMMY)):
        for method in ("exact", "sample"):
            with pytest.raises(ValueError, match="dummy"):
                evaluate(policy, "random", rules=rules, method=method, episodes=1)


def test_a_dataset_keeps_the_field(tmp_path):
    record(tmp_path, "defect", "defect", episodes=2, rules=DUMMY)
    assert EpisodeDataset(tmp_path).rules == DUMMY
