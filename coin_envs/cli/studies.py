"""What `probe` and `exploit` share: study one policy, or each one in a folder of seeds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from coin_envs._support.tables import printable
from coin_envs.cli import outputs
from coin_envs.core.rules import Rules

# Returns a result that prints and plots itself, and its figures as JSON values.
Study = Callable[[str], tuple[Any, dict[str, Any]]]


def report_each(policy: str, rules: Rules, study: Study, plot: Path | None, as_json: bool) -> None:
    """Print what `study` finds. For a folder of seeds, the JSON is a list with an item for each."""
    from coin_envs.analysis.outcome import without_nan
    from coin_envs.policies.folders import seed_folders

    seeds = [str(folder) for folder in seed_folders(policy)]
    if plot is not None and len(seeds) > 1:
        raise ValueError(f"--plot draws one policy; name one seed, such as {seeds[0]}")
    records = []
    for member in seeds or [policy]:
        found, figures = study(member)
        records.append({"policy": member, "rules": rules.to_dict(), **without_nan(figures)})
        if not as_json:
            print(f"{printable(member)}\n{found}\n" if seeds else found, flush=True)
        if plot is not None:
            outputs.save_plot(found.plot(), plot)
    if as_json:
        outputs.print_json(records if seeds else records[0])
