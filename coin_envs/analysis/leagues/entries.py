"""Read a league's entries: each is a group of members, and a member has a policy for each seat."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from coin_envs._support.files import user_path
from coin_envs.policies.folders import seed_folders
from coin_envs.policies.loading import as_policy
from coin_envs.policies.protocol import Policy, name_of
from coin_envs.policies.scripts import Script, is_script

Member = tuple[Policy, Policy]  # what plays red, and what plays blue


class Roster:
    """Loads policies so that one script, file or object always gives the same `Policy`.

    A league recognizes a pair that it has already played by the identity of its two policies.
    """

    def __init__(self) -> None:
        self._loaded: dict[Any, tuple[Any, Policy]] = {}

    def policy(self, source: Any) -> Policy:
        """Return the policy of anything that `as_policy` takes."""
        key: Any = id(source)
        if isinstance(source, str | os.PathLike):
            key = source if is_script(source) else os.path.realpath(user_path(source))
        if key not in self._loaded:
            policy = as_policy(source)
            if isinstance(policy, Script) and (policy.rules, policy.player) == (None, None):
                policy = self._loaded.setdefault((policy.name,), (policy, policy))[1]
            self._loaded[key] = source, policy  # holding the source keeps its id from being reused
        return self._loaded[key][1]

    def member(self, source: Any) -> Member:
        """Return the two seats of a policy, or of an object that has `.red` and `.blue`."""
        if not _has_seats(source):
            return self.policy(source), self.policy(source)
        # After training against an opponent, `.blue` is that opponent and not part of the result.
        alone = getattr(source, "learners", None) == ("red",)
        return self.policy(source.red), self.policy(source.red if alone else source.blue)

    def group(self, source: Any) -> list[Member]:
        """Return the members of a list, of a folder of seeds, or of a single member."""
        sources = source if _is_group(source) else [source]
        return [self.member(each) for item in sources for each in seed_folders(item) or [item]]

    def entries(self, entries: Any) -> dict[str, list[Member]]:
        """Return each entry's members by name, from a dict or a list as `league` takes them."""
        if isinstance(entries, str | os.PathLike) or not isinstance(entries, Iterable):
            raise TypeError(f"entries must be a dict of policies or a list, got {entries!r}")
        named = entries.items() if isinstance(entries, Mapping) else map(_with_name, entries)
        groups: dict[str, list[Member]] = {}
        for name, source in named:
            if not isinstance(name, str):
                raise TypeError(f"an entry's name must be text, got {name!r}")
            if name in groups:
                raise ValueError(f"two entries are named {name!r}; each needs a name of its own")
            groups[name] = self.group(source)
            if not groups[name]:
                raise ValueError(f"the group {name!r} has no members")
        if not groups:
            raise ValueError("a league needs at least one entry")
        return groups


def _has_seats(source: Any) -> bool:
    is_policy = hasattr(source, "act") or callable(source)
    return hasattr(source, "red") and hasattr(source, "blue") and not is_policy


def _is_group(source: Any) -> bool:
    return isinstance(source, list | tuple) and not _has_seats(source)


def _with_name(source: Any) -> tuple[str, Any]:
    if _is_group(source):
        raise TypeError("a group needs a name, so give a dict: league({'ours': [run0, run1]})")
    return os.fspath(source) if isinstance(source, str | os.PathLike) else name_of(source), source
