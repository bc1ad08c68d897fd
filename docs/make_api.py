"""Write docs/api.md from each module's `__all__` and the docstrings, which griffe reads.

With `--check`, write nothing, and fail if the page is out of date or a docstring leaves out an
argument. The package is not imported, so no extra needs to be installed.
"""

import argparse
import itertools
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

PAGE = Path(__file__).with_name("api.md")
MODULES = [
    *("analysis", "learn", "learn.rewards", "policies", "datasets", "jax", "rllib"),
    *("inference", "trials", "futures", "cli"),
]
# Users get these from `gymnasium.make` and `make_vec`, so no `__all__` lists them.
ENVIRONMENTS = ["envs.single.CoinGameEnv", "envs.vector.CoinGameVectorEnv"]
# The constructor and the other methods of this class are for the package's own use.
ONLY = {"TablePolicy": {"from_policy"}}
SPECIAL = {"__call__", "__getitem__"}
STYLE = {"warnings": False, "returns_multiple_items": False, "returns_named_value": False}
INTRODUCTION = """# API reference

<!-- Written by `make api`. To change this page, change the docstrings. -->

Every public name, with its arguments. In shapes, N is the number of games, and P that of the
players, red first. A class marked "returned" is one that you get from a call, and do not import.
"""
CODE = re.compile(r"(```.*?```|`[^`]*`|^ {4}[^\n]*)", re.DOTALL | re.MULTILINE)


def exported(package: Any, module: Any) -> dict[str, Any]:
    """The objects in a module's `__all__`, in its order. A submodule has its own section."""
    names = (name for name in module.exports if f"{module.name}.{name}" not in MODULES)
    return {name: defined(package, module, name) for name in names}


def defined(package: Any, module: Any, name: str) -> Any:
    """Follow imports by path, because a function may have the name of the file that it is in."""
    if name not in module.imports:
        return module[name]
    home, _, name = module.imports[name].rpartition(".")
    return defined(package, package.modules_collection[home], name)


def members(cls: Any, public: set[str]) -> list[Any]:
    """A class's methods and properties, with those that it inherits from a private class."""
    private = itertools.takewhile(lambda base: base.path not in public, cls.mro())
    found: dict[str, Any] = {}
    for base in [cls, *private]:
        # A method that fills in another library's interface needs no docstring of its own.
        is_plain = all(str(each) in ("ABC", "Protocol") for each in base.bases)
        for name, member in base.members.items():
            is_public = name in SPECIAL or not name.startswith("_")
            if member.is_alias or not is_public or name not in ONLY.get(cls.name, {name}):
                continue
            if member.docstring or (member.is_function and is_plain):
                found.setdefault(name, member)
    return list(found.values())


def returned(package: Any, function: Any) -> Iterator[Any]:
    """The classes of this package that a function's return type names."""
    for word in re.findall(r"\b[A-Z]\w+", str(getattr(function, "returns", ""))):
        module = function.module
        is_ours = module.imports.get(word, package.name).startswith(package.name)
        if is_ours and word in module.members:
            found = defined(package, module, word)
            if found.is_class:
                yield found


def contents(package: Any) -> dict[Any, list[tuple[str, Any]]]:
    """For each module, the title and the object of each entry."""
    modules = [package, *(package[name] for name in MODULES)]
    names = {module: exported(package, module) for module in modules}
    public = {each.path for found in names.values() for each in found.values()}
    listed, entries = set(public), {}
    for module, found in names.items():
        queue = [(f"`{name}`", each) for name, each in found.items()]
        if module is package:
            queue += [
                (f"`{package[path].name}` (returned)", package[path]) for path in ENVIRONMENTS
            ]
        entries[module] = []
        for title, each in queue:
            inside = list(members(each, public)) if each.is_class else []
            entries[module] += [(f"### {title}", each)]
            entries[module] += [(f"#### `{each.name}.{one.name}`", one) for one in inside]
            for result in (r for one in (each, *inside) for r in returned(package, one)):
                if result.path not in listed:
                    listed.add(result.path)
                    queue.append((f"`{result.name}` (returned)", result))
    return entries


def parameters(each: Any) -> list[Any]:
    """What a caller passes. A class whose constructor takes private fields is not for calling."""
    found = [] if each.is_attribute else list(each.parameters)
    if each.is_class and (each.name in ONLY or any(one.name.startswith("_") for one in found)):
        return []
    return [one for one in found if one.name not in ("self", "cls")]


def signature(each: Any, public: set[str]) -> str:
    """A function's or a class's signature, as in a stub file. A record's fields say it all."""
    is_record = "dataclass" in each.labels and all(one.required for one in parameters(each))
    if each.is_function:
        function = griffe.Function(each.name, parameters=griffe.Parameters(*parameters(each)))
        function.returns = each.returns
        return f"```pyi\ndef {function.signature(return_type=True)}: ...\n```"
    if not each.is_class or is_record:
        return ""
    body = " ..."
    if parameters(each):
        function = griffe.Function("__init__", parameters=each.parameters)
        body = f"\n    def {function.signature()}: ..."
    private = {base.name for base in each.mro() if base.path not in public}
    bases = ", ".join(name for name in map(str, each.bases) if name not in private)
    return f"```pyi\nclass {each.name}({bases}):{body}\n```"


def sections(each: Any) -> list[Any]:
    """The parsed docstring; for a class, also its constructor's."""
    owners = [each, each.members.get("__init__")] if each.is_class else [each]
    docstrings = [owner.docstring for owner in owners if owner and owner.docstring]
    return [section for text in docstrings for section in text.parse("google", **STYLE)]


def prose(text: str) -> str:
    """Keep Markdown from reading `*obs_shape` and `2**64` as emphasis."""
    parts = CODE.split(text)
    parts[::2] = [re.sub(r"\*|<(?=\w)", r"\\\g<0>", part) for part in parts[::2]]
    return "".join(parts)


def markdown(section: Any) -> str:
    """One section of a docstring."""
    kind = section.kind.value
    if kind == "text":
        return prose(section.value)
    if kind == "admonition":
        return f"**{section.title}:**\n\n{prose(section.value.contents)}"
    if kind == "examples":
        parts = (prose(x) if k.value == "text" else f"```pycon\n{x}\n```" for k, x in section.value)
        return "\n\n".join(parts)
    items = [(item, prose(" ".join(item.description.split()))) for item in section.value]
    if kind in ("returns", "yields"):
        return f"**{kind.title()}:** {items[0][1]}"
    lines = (f"- `{getattr(item, 'name', item.annotation)}`: {text}" for item, text in items)
    return "\n".join([f"**{kind.title().replace('Parameters', 'Arguments')}:**\n", *lines])


def page(entries: dict[Any, list[tuple[str, Any]]]) -> str:
    """The whole page, with its signatures formatted by ruff."""
    rows = ["| module | names |", "| --- | --- |"]
    blocks, public = [], {each.path for found in entries.values() for _, each in found}
    for module, found in entries.items():
        names = ", ".join(f"`{name}`" for name in module.exports)
        rows.append(f"| [`{module.path}`](#{module.path.replace('.', '')}) | {names} |")
        for title, each in [(f"## `{module.path}`", module), *found]:
            blocks += [title, signature(each, public), *map(markdown, sections(each))]
    # This is how griffe shows the default of a field that has a factory.
    blocks = [block.replace("(lambda: None)()", "None") for block in blocks]
    text = "\n\n".join(filter(None, [INTRODUCTION.strip(), "\n".join(rows), *blocks])) + "\n"
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", PAGE]
    return subprocess.check_output(command, input=text, encoding="utf-8")


def gaps(entries: dict[Any, list[tuple[str, Any]]]) -> Iterator[str]:
    """The entries without a docstring, and the arguments that a docstring does not name."""
    for _, each in (entry for found in entries.values() for entry in found):
        text = "\n".join(map(markdown, sections(each)))
        place = f"{each.relative_package_filepath}:{each.lineno}: {each.name}"
        named = set(re.findall(r"\w+", " ".join(CODE.findall(text))))
        if not text:
            yield f"{place} has no docstring"
        elif missing := [one.name for one in parameters(each) if one.name not in named]:
            yield f"{place} does not document {', '.join(missing)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    is_check = parser.parse_args().check
    package = griffe.load("coin_envs", search_paths=[PAGE.parents[1]], allow_inspection=False)
    entries = contents(package)
    text, faults = page(entries), list(dict.fromkeys(gaps(entries)))
    if not is_check:
        PAGE.write_text(text, encoding="utf-8", newline="\n")
    elif text != PAGE.read_text(encoding="utf-8"):
        faults.append("docs/api.md is out of date; run `make api`")
    for fault in faults:
        print(fault, file=sys.stderr)
    return int(is_check and bool(faults))


if __name__ == "__main__":
    sys.exit(main())
