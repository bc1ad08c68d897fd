"""The game as Gymnasium and PettingZoo environments."""

import gymnasium

__all__: list[str] = []


def register_ids() -> None:
    """Register the environments' ids. Their modules are imported only when one is made."""
    import pettingzoo  # here, because a module of this folder has the same name

    for env_id, prefix, kwargs in [
        ("CoinGame-v0", "", {}),
        ("AsymCoinGame-v0", "Asym", {}),
        ("CoinRoom-v0", "", {"rules": "meltingpot"}),
    ]:
        gymnasium.register(
            env_id,
            entry_point=f"coin_envs.envs.single:{prefix}CoinGameEnv",
            vector_entry_point=f"coin_envs.envs.vector:{prefix}CoinGameVectorEnv",
            kwargs=kwargs,
            # The environments make these two checks themselves. Gymnasium's would be wrappers,
            # and an assignment such as `env.opponent = ...` does not pass through a wrapper.
            order_enforce=False,
            disable_env_checker=True,
        )
    if hasattr(pettingzoo, "register"):  # older releases, such as 1.24, have no registry
        name = "coin_envs/coin_game-v0"
        pettingzoo.register("parallel", name, entry_point="coin_envs:parallel_env")
        pettingzoo.register("aec", name, entry_point="coin_envs:env")
