"""Read a league's entries: each is a group of members, and a member has a policy for each seat."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from coin_envs._support.files import user_path
from coin_envs._support.tables import short_paths
from coin_envs.core.rules import SEATS
from coin_envs.policies.folders import seed_folders
from coin_envs.policies.loading import as_policy
from coin_envs.policies.protocol import Policy, name_of
from coin_envs.policies.scripts import Script, is_script
from coin_envs.policies.translation import as_built, in_seat


class Member(NamedTuple):
    """What plays each seat, and the member's place in its group, or `None` if it is alone."""

    seats: tuple[Policy, ...]
    place: int | None = None


class Roster:
    """Loads policies so that one script, file or object always gives the same `Policy`.

    A league recognizes a pair that it has already played by the identity of its two policies.
    """

    def __init__(self) -> None:
        self._loaded: dict[Any, tuple[Any, Policy]] = {}
        self._scripts: dict[str, Policy] = {}

    def member(self, source: Any, place: int | None = None) -> Member:
        """Return the seats of anything that `as_policy` takes."""
        policy = self._policy(source)
        return Member(tuple(self._shared(in_seat(policy, i)) for i in range(len(SEATS))), place)

    def group(self, source: Any) -> list[Member]:
        """Return the members of a list, of a folder of seeds, or of a single member."""
        items = source if _is_group(source) else [source]
        sources = [each for item in items for each in seed_folders(item) or [item]]
        if {as_built(self._policy(each)).player for each in sources} >= {0, 1}:
            raise ValueError(
                "a group holds a policy made for red and one made for blue, which could be two "
                "seeds or one pair; for a pair, give the whole run, its folder, or any object "
                "with .red and .blue"
            )
        several = len(sources) > 1
        return [self.member(each, i if several else None) for i, each in enumerate(sources)]

    def entries(self, entries: Any) -> dict[str, list[Member]]:
        """Return each entry's members by name, from a dict or a list as `league` takes them."""
        if isinstance(entries, str | os.PathLike) or not isinstance(entries, Iterable):
            raise TypeError(f"entries must be a dict of policies or a list, got {entries!r}")
        if isinstance(entries, Mapping):
            names, sources = list(entries), list(entries.values())
        else:
            sources = list(entries)
            names = short_paths([self._name(source) for source in sources])
        groups: dict[str, list[Member]] = {}
        for name, source in zip(names, sources, strict=True):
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

    def _policy(self, source: Any) -> Policy:
        key: Any = id(source)
        if isinstance(source, str | os.PathLike):
            key = source if is_script(source) else os.path.realpath(user_path(source))
        if key not in self._loaded:  # holding the source keeps its id from being reused
            self._loaded[key] = source, as_policy(source)
        return self._loaded[key][1]

    def _shared(self, policy: Policy) -> Policy:
        """Return one object for a script, however it was spelled."""
        if isinstance(policy, Script) and (policy.rules, policy.player) == (None, None):
            return self._scripts.setdefault(policy.script, policy)
        return policy

    def _name(self, source: Any) -> str:
        if _is_group(source):
            raise TypeError("a group needs a name, so give a dict: league({'ours': [run0, run1]})")
        is_named = isinstance(source, str | os.PathLike)
        return os.fspath(source) if is_named else name_of(self._policy(source))


def _is_group(source: Any) -> bool:
    """A named tuple with `.red` and `.blue` is one member."""
    return isinstance(source, list | tuple) and not hasattr(source, "red")
