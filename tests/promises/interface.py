"""Describe the package's public interface as JSON, and find what would break an older program.

`tests/data/interface_v1.json` holds what `describe_module` and `describe_commands` gave for the
first release, less the methods by which `TablePolicy` talks to the rest of the package. A later
release stores its own description beside that one.
"""

import ast
import inspect
import pkgutil
import textwrap
from inspect import Parameter

REQUIRED = "<required>"
UNCALLED = "class"  # stored for a class whose constructor takes private fields
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# The special methods that a program reaches through syntax, such as `len(x)` or `with x:`.
SPECIAL = {"__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__"}


def describe_module(module, names=None):
    """A line for each of `names` (by default `__all__`), and for each member of those classes."""
    found = pkgutil.resolve_name(module)
    described = {}
    for name in found.__all__ if names is None else names:
        if not hasattr(found, name):
            continue
        value = getattr(found, name)
        described[name] = signature_of(value) if callable(value) else "value"
        if inspect.isclass(value):
            described |= {f"{name}.{key}": line for key, line in members_of(value).items()}
    return described


def signature_of(function):
    """Each parameter as [name, kind, default]."""
    return [
        [each.name, each.kind.name, _default(each)]
        for each in inspect.signature(function).parameters.values()
    ]


def _default(parameter):
    if parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
        return None
    return REQUIRED if parameter.default is Parameter.empty else repr(parameter.default)


def members_of(cls):
    """The methods and attributes that this package gives `cls`, and its bases from elsewhere."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("coin_envs")]
    members = {
        f"<base {base.__module__.partition('.')[0]}.{base.__name__}>": "base"
        for base in cls.__mro__[:-1]
        if base not in ours and base.__module__ not in ("abc", "typing")
    }
    names = {name for base in ours for name in [*vars(base), *_attributes(base)]}
    for name in sorted(names):
        if name.startswith("_") and name not in SPECIAL:
            continue
        value = inspect.getattr_static(cls, name, None)
        if inspect.isfunction(value):
            members[name] = signature_of(value)[1:]
        elif isinstance(value, classmethod | staticmethod):
            members[name] = signature_of(getattr(cls, name))
        else:  # a program cannot tell a field from a property
            members[name] = "value"
    return members


def _attributes(cls):
    """The names that a class annotates, or that its methods assign to on `self`."""
    yield from inspect.get_annotations(cls)
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls)))):
        is_stored = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if is_stored and getattr(node.value, "id", None) == "self":
            yield node.attr


def describe_commands():
    """Each command's arguments and flags, in the form of a function's parameters."""
    from typer.main import get_command

    from coin_envs.cli import app

    top = get_command(app)
    commands = {"coin-envs": top, **top.commands}
    return {name: _flags(command) for name, command in commands.items()}


def _flags(command):
    flags = []
    for each in command.params:
        default = REQUIRED if each.required else str(each.default)
        if each.param_type_name == "argument":
            # Only an argument's place matters, since nobody types its name.
            flags.append(["many" if each.nargs == -1 else "one", "POSITIONAL_ONLY", default])
        else:
            kind = "switch" if each.is_flag else "repeatable" if each.multiple else "option"
            flags += [[spelling, kind, default] for spelling in (*each.opts, *each.secondary_opts)]
    return flags


def breaks(old, new):
    """Every way in which the description `new` fails a program that was written for `old`."""
    found = []
    for name, before in old.items():
        if name not in new:
            found.append(f"{name} is gone")
        elif isinstance(before, list) and isinstance(new[name], list):
            found += [f"{name}: {fault}" for fault in _signature_breaks(before, new[name])]
        elif before not in (new[name], UNCALLED):
            found.append(f"{name} is another kind of thing")
    return found


def _signature_breaks(old, new):
    old, new = _by_key(old), _by_key(new)
    for key, (place, kind, default) in old.items():
        if key not in new:
            yield f"{key} is gone"
            continue
        new_place, new_kind, new_default = new[key]
        if place is not None and place != new_place:
            yield f"{key} has moved"
        elif new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{key} was {kind} and is {new_kind}"
        if default not in (REQUIRED, new_default):
            yield f"the default of {key} was {default} and is {new_default}"
    for key, (_, _, default) in new.items():
        if key not in old and default == REQUIRED:
            yield f"{key} is new and has no default"


def _by_key(parameters):
    """Parameters under what a caller knows them by: a name, a place, or * and **."""
    keyed = {}
    for place, (name, kind, default) in enumerate(parameters):
        keys = {"POSITIONAL_ONLY": f"argument {place}", "VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
        is_placed = kind in (*POSITIONAL, "VAR_POSITIONAL")
        keyed[keys.get(kind, name)] = (place if is_placed else None, kind, default)
    return keyed
