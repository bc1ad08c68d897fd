"""What the runner has to know about Ray Tune's and FLAML's searchers and schedulers.

They are recognized by class name and attributes, so that neither library is imported.
"""

import weakref
from typing import Any

from coin_envs.trials.optuna_search import keep_constants
from coin_envs.trials.searchers import IndexedSearch
from coin_envs.trials.values import encode, shorten

_NEED_CHECKPOINTS = {
    "HyperBandScheduler",
    "PopulationBasedTraining",
    "PopulationBasedTrainingReplay",
    "ResourceChangingScheduler",
}
_NO_METRIC = "_metric"  # what Ray puts in when it is given a mode alone
_DOMAIN_FIELDS = (
    "lower",
    "upper",
    "categories",
    "sampler",
    "low",
    "high",
    "choices",
    "log",
    "step",
)
_HEARD: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


def prepare_searcher(searcher: Any, metric: str, mode: str) -> None:
    """Check `searcher`, and tell it the metric and mode where it has none."""
    if isinstance(searcher, type) or not all(
        hasattr(searcher, name) for name in ("suggest", "on_trial_complete")
    ):
        raise TypeError(
            "search_alg must be a searcher with suggest() and on_trial_complete(), "
            f"such as RandomSearch(space); got {searcher!r}"
        )
    inner = unwrapped(searcher)
    keep_constants(inner)
    own_metric, own_mode = _check_goal(inner, metric, mode)
    if (own_metric and own_mode) or not hasattr(inner, "set_search_properties"):
        return
    metric, mode = own_metric or metric, own_mode or mode
    if not inner.set_search_properties(metric, mode, {}) and "OptunaSearch" in _lineage(inner):
        # If it was given a space, it ignores that call, and has made a study that maximizes.
        if inner._storage is not None and not own_mode:
            raise ValueError("an OptunaSearch with storage= must be given its metric= and mode=")
        inner._metric, inner._mode = metric, mode
        if not own_mode:
            inner._setup_study(mode)


def prepare_scheduler(scheduler: Any, metric: str, mode: str) -> None:
    """Check `scheduler`, and tell it the metric and mode where it has none."""
    if isinstance(scheduler, type) or not hasattr(scheduler, "on_trial_result"):
        raise TypeError(
            f"scheduler must be a scheduler, such as ASHAScheduler(); got {scheduler!r}"
        )
    if _lineage(scheduler) & _NEED_CHECKPOINTS:
        raise ValueError(
            f"{type(scheduler).__name__} needs checkpoints, which this runner does not keep; "
            "use ASHAScheduler or MedianStoppingRule here, or run it under Ray Tune"
        )
    own_metric, own_mode = _check_goal(scheduler, metric, mode)
    if not (own_metric and own_mode) and hasattr(scheduler, "set_search_properties"):
        # A scheduler ignores the whole call if it names something that it already has.
        scheduler.set_search_properties(None if own_metric else metric, None if own_mode else mode)


def searcher_metrics(searcher: Any) -> list[str]:
    """The metrics that `searcher` will look up in a result."""
    metric, _ = _goal(unwrapped(searcher))
    return [metric] if isinstance(metric, str) else list(metric or ())


def trials_heard(searcher: Any) -> set[str]:
    """Return the set in which runs note the trials whose end this very object was told of."""
    try:
        return _HEARD.setdefault(unwrapped(searcher), set())
    except TypeError:  # it cannot be hashed, or has no weak references
        return set()


def space_of(searcher: Any) -> Any:
    """Return the searcher's space, or `None` if it is not where searchers usually keep it."""
    inner = unwrapped(searcher)
    return inner._ls.space if "BlendSearch" in _lineage(inner) else getattr(inner, "_space", None)


def identity(searcher: Any, scheduler: Any) -> dict[str, Any]:
    """Describe a study's searcher and scheduler as JSON, for the journal's header."""
    inner, space = unwrapped(searcher), space_of(searcher)
    samplers: list[Any] = []
    outline = _outline(space, samplers)
    if isinstance(inner, IndexedSearch):  # only here is a range a list of values to choose from
        for entry, values in zip(outline, space.values(), strict=True):
            entry[1] = shorten(values) if isinstance(values, range) else entry[1]
    return {
        "searcher": type(inner).__name__,
        "space": outline,
        "seed": getattr(inner, "_seed", None) if isinstance(inner, IndexedSearch) else None,
        "scheduler": None if scheduler is None else type(scheduler).__name__,
        "sampling": samplers,
    }


def _outline(space: Any, samplers: list[Any]) -> Any:
    """Describe a space's names and bounds, and append its samplers' settings to `samplers`."""
    if isinstance(space, dict):
        return [[encode(name), _outline(domain, samplers)] for name, domain in space.items()]
    if isinstance(space, list):
        return [_outline(item, samplers) for item in space]
    if not any(hasattr(space, name) for name in ("sampler", "low", "choices")):
        return encode(space)
    fields = {name: getattr(space, name) for name in _DOMAIN_FIELDS if hasattr(space, name)}
    if "sampler" in fields:
        samplers.append(_settings(fields["sampler"]))
        fields["sampler"] = type(fields["sampler"]).__name__.lstrip("_")
    return {"type": type(space).__name__, **{k: _outline(v, samplers) for k, v in fields.items()}}


def _settings(sampler: Any) -> dict[str, Any]:
    """A sampler's rounding step, base, mean and deviation, with those of a sampler inside it."""
    found = {
        n: encode(getattr(sampler, n)) for n in ("q", "base", "mean", "sd") if hasattr(sampler, n)
    }
    if (inner := getattr(sampler, "sampler", None)) is not None:
        found |= {"sampler": type(inner).__name__.lstrip("_"), **_settings(inner)}
    return found


def _check_goal(part: Any, metric: str, mode: str) -> tuple[Any, Any]:
    own_metric, own_mode = _goal(part)
    if own_metric in (None, metric) and own_mode not in (None, mode):
        raise ValueError(
            f"{type(part).__name__} has mode={own_mode!r} for {metric!r}, "
            f"but the study has mode={mode!r}; give both the same"
        )
    return own_metric, own_mode


def _goal(part: Any) -> tuple[Any, Any]:
    metric, mode = (getattr(part, n, getattr(part, f"_{n}", None)) for n in ("metric", "mode"))
    return None if metric == _NO_METRIC else metric, mode


def unwrapped(searcher: Any) -> Any:
    """Return the searcher inside any of Ray Tune's wrappers."""
    while _lineage(searcher) & {"ConcurrencyLimiter", "Repeater"}:
        searcher = searcher.searcher
    return searcher


def _lineage(part: Any) -> set[str]:
    return {cls.__name__ for cls in type(part).__mro__}
