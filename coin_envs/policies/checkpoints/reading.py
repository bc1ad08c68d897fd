"""Make a policy of what RLlib trained, with the rules and the seats that it was trained in."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from coin_envs.core.presets import RulesLike, describe, make_rules
from coin_envs.core.rules import Rules, check_player
from coin_envs.engine.tracked_batch import agent_names
from coin_envs.policies.checkpoints.env_config import FLAT, class_named, read_config
from coin_envs.policies.checkpoints.pickles import ARGUMENTS, WEIGHTS, plain, read_pickle
from coin_envs.policies.translation import BuiltPolicy, PairPolicy

# Where the modules are, in the checkpoint of an algorithm and in those of its parts.
_MODULES_AT = ("learner_group/learner/rl_module", "learner/rl_module", "rl_module", ".")
_PARTS = ("rl_module", "learner", "learner_group", "env_runner", "eval_env_runner")
PIPELINES = ("env_to_module_connector", "module_to_env_connector")
# RLlib's connectors that only batch, flatten or sample, as a policy does by itself.
_HARMLESS = frozenset(
    {"AddObservationsFromEpisodesToBatch", "AddStatesFromEpisodesToBatch", "FlattenObservations"}
    | {"AddTimeDimToBatchAndZeroPad", "RemoveSingleTsTimeRankFromBatch", "GetActions"}
    | {"AgentToModuleMapping", "ModuleToAgentUnmapping", "NumpyToTensor", "TensorToNumpy"}
    | {"BatchIndividualItems", "UnBatchToIndividualItems", "ListifyDataForVectorEnv"}
    | {"NormalizeAndClipActions"}  # which leaves discrete actions as they are
)


def is_checkpoint(folder: Path) -> bool:
    """Return whether RLlib saved an algorithm, or some modules, in `folder`."""
    return (folder / "rllib_checkpoint.json").is_file() or _modules_folder(folder) is not None


def load_checkpoint(
    folder: Path, rules: RulesLike | None = None, player: str | int | None = None
) -> BuiltPolicy:
    """Return the policy in a checkpoint, or in one module's folder. No pickle of it is run.

    Args:
        folder: The folder that RLlib wrote.
        rules, player: As for `trained_policy`.
    """
    folder = folder.resolve()
    found = _modules_folder(folder)
    if found is None:
        raise ValueError(f"{folder} is not the folder of an RLlib checkpoint: it has no {WEIGHTS}")
    paths = {each.parent.name: each.parent for each in found.glob(f"*/{WEIGHTS}")}
    paths = paths or {found.name: found}
    root = found
    while root.name in _PARTS or root.parent.name == "rl_module":
        root = root.parent
    try:
        config = _read_config(root)
        connectors = [name for each in PIPELINES for name in _read_connectors(root, each, config)]
        env = getattr(config.get("env"), "name", config.get("env"))
        env_config = plain(config["env_config"]) if class_named(env) else {}
    except Exception as error:  # a damaged pickle can raise almost anything
        raise ValueError(f"cannot read the settings of the checkpoint {root}: {error}") from error

    def load(name: str) -> tuple[Any, Path]:
        from coin_envs.policies.checkpoints.modules import load_module

        return load_module(paths[name]), paths[name]

    return trained_policy(
        folder.name, list(paths), load, env, env_config, connectors, rules, player
    )


def trained_policy(
    name: str,
    modules: Sequence[str],
    load: Callable[[str], tuple[Any, Any]],
    env: Any,
    env_config: Mapping[str, Any],
    connectors: Sequence[str],
    rules: RulesLike | None,
    player: str | int | None,
) -> BuiltPolicy:
    """Return a policy that plays each seat with the module that was trained for it.

    Args:
        name: What to call the policy.
        modules: The names of the modules. A seat's module has the name of its agent, unless there
            is only one module.
        load: Returns the module of a name, and a value that is equal for all copies of it.
        env: The environment's id, or the full name of its class.
        env_config: The environment's config.
        connectors: The full name of each connector's class, between environment and modules.
        rules: The rules of the training. They are needed only if `env` is not of this package.
        player: Chooses one seat's module, which then plays every seat.

    Raises:
        ValueError: A connector cannot be repeated, the rules are unknown or not those of the
            training, or it is not clear which module plays a seat.
    """
    for connector in connectors:
        kind = connector.rpartition(".")[2]
        if not (connector.startswith("ray.rllib.connectors.") and kind in _HARMLESS):
            raise ValueError(
                f"{name!r} played behind the connector {kind}, which a policy cannot apply; write "
                "a function that applies it and calls the module, and give that to as_policy"
            )
    rules, agents = _rules_and_agents(name, env, env_config, rules)
    agents = [str(agent) for agent in agents]

    def in_seat(module: str, seat: int | None) -> BuiltPolicy:
        from coin_envs.policies.checkpoints.modules import module_policy

        return module_policy(name, *load(module), rules, seat)

    seat = None if player is None else check_player(player, rules.players)
    if len(modules) == 1:
        if seat is None and modules[0] in agents:
            seat = agents.index(modules[0])
        return in_seat(modules[0], seat)
    if seat is not None and agents[seat] in modules:
        return in_seat(agents[seat], seat)
    if seat is None and all(agent in modules for agent in agents):
        return PairPolicy(name, *(in_seat(agent, seat) for seat, agent in enumerate(agents)))
    raise ValueError(
        f"{name!r} holds the modules {sorted(modules)}, which are not named after the agents "
        f"{agents}, so their seats are unknown; give one module, or its folder in the checkpoint, "
        f"{_MODULES_AT[0]}/NAME"
    )


def _rules_and_agents(
    name: str, env: Any, env_config: Mapping[str, Any], rules: RulesLike | None
) -> tuple[Rules, Sequence[Any]]:
    given, class_name = None if rules is None else make_rules(rules), class_named(env)
    if class_name is None:
        if given is None:
            cause = "no environment" if env is None else f"the user's own environment {env!r}"
            raise ValueError(
                f"the rules of {name!r} are unknown, because it names {cause}; say which it was "
                "trained under, as in to_policy(..., rules='default')"
            )
        return given, agent_names(given)
    settings = read_config(env_config, class_name)
    own = settings.policy_rules
    if given is not None and make_rules(given, **FLAT) != make_rules(own, **FLAT):
        raise ValueError(
            f"{name!r} was trained under {describe(own)}, not {describe(given)}; leave out rules= "
            "to translate it"
        )
    return given or own, settings.players


def _modules_folder(folder: Path) -> Path | None:
    return next((folder / at for at in _MODULES_AT if (folder / at / WEIGHTS).is_file()), None)


def _read_config(root: Path) -> Mapping[str, Any]:
    """Return the algorithm's config, which each of its parts also saves, or an empty dict."""
    for folder in (root, root / "env_runner", root / "learner_group"):
        if (folder / ARGUMENTS).is_file():
            args, kwargs = read_pickle(folder / ARGUMENTS)["ctor_args_and_kwargs"]
            config = args[0] if args else kwargs.get("config")
            config = getattr(config, "state", config)  # a config object, or its dict
            if isinstance(config, dict) and "env_config" in config:
                return config
    return {}


def _read_connectors(root: Path, pipeline: str, config: Mapping[str, Any]) -> list[str]:
    for folder in (root / "env_runner" / pipeline, root / pipeline):
        if (folder / ARGUMENTS).is_file():
            _, kwargs = read_pickle(folder / ARGUMENTS)["ctor_args_and_kwargs"]
            return [cls.name for cls, *_ in kwargs["connectors"]]
    # The pipeline was not saved, so nothing shows that a connector in the config is harmless.
    return [] if config.get(f"_{pipeline}") is None else [f"that its config gives as {pipeline}"]
