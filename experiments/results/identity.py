"""Which trials belong together, and names that keep apart those that do not.

Everything here goes by a trial's structured settings. Words are derived from them, never compared.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from .words import SYMBOLS, describe, setting_text

Settings = dict[str, Any]
WIDTHS = ("sigma", "gamma")
SEEDS = ("seed", "random_state")  # options whose values are averaged, and never chosen among
# `select` changes a task only through the lists that it leaves in `grid` and `parameters`.
_NOT_THE_TASK = (
    "solver",
    "label",
    "options",
    "split",
    "fold",
    "repeat",
    "select",
    "method",
    "budget",
)


def short_hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:24]


def settings_hash(*parts: Any) -> str:
    """Return `short_hash`, with a whole number and its float taken as one setting."""
    return short_hash(json.loads(json.dumps(parts, default=repr), parse_int=float))[:12]


def _without(settings: Settings, *keys: str) -> Settings:
    return {key: value for key, value in settings.items() if key not in keys}


def task_keys(settings: Settings) -> dict[str, str]:
    """Return `task`, and the sweeps that it is part of."""
    task = _without(settings, *_NOT_THE_TASK)
    grid = task | {
        "parameters": _without(task["parameters"], *WIDTHS),
        "grid": _without(task["grid"], "C"),
    }
    return {
        "task": settings_hash(task),
        "size_sweep": settings_hash(_without(task, "size")),
        "tol_sweep": settings_hash(_without(task, "tol")),
        "grid_sweep": settings_hash(grid),
        "grid_setting": setting_text(grid),
    }


def names(trials: list[Settings]) -> list[dict[str, str]]:
    """Return each trial's `label`, `setting` and keys.

    Different solvers or tasks get different words.
    """
    by_method = labels(map(_method, trials))
    texts = [json.dumps(_without(settings, *_NOT_THE_TASK)) for settings in trials]
    tasks = {text: json.loads(text) for text in dict.fromkeys(texts)}
    by_task = dict(zip(tasks, task_names(list(tasks.values()))))
    return [
        by_task[text] | {"label": by_method[_method(settings)], "given_label": settings["label"]}
        for settings, text in zip(trials, texts)
    ]


def task_names(tasks: list[Settings]) -> list[dict[str, str]]:
    """Return each task's keys and `setting`."""
    return [task_keys(task) | {"setting": text} for task, text in zip(tasks, _setting_texts(tasks))]


def _method(settings: Settings) -> tuple[str, str, str]:
    return settings["label"], settings["solver"], settings["options"]


def labels(methods: Iterable[tuple[str, str, str]]) -> dict[tuple[str, str, str], str]:
    """Return each method's label. One that several share is followed by the name and options."""
    methods = list(dict.fromkeys(methods))
    uses, found = Counter(label for label, _, _ in methods), []
    for label, solver, options in methods:
        given = json.loads(options or "{}")
        details = [solver] * (solver != label) + [f"{key}={value}" for key, value in given.items()]
        found.append(f"{label} ({', '.join(details)})" if uses[label] > 1 and details else label)
    return dict(zip(methods, numbered(found)))


def numbered(words: list[str]) -> list[str]:
    """Return the same words, with a number after each repeat."""
    taken, seen, found = set(words), Counter[str](), []
    for word in words:
        name, seen[word] = word, seen[word] + 1
        while seen[word] > 1 and (name := f"{word} ({seen[word]})") in taken:
            seen[word] += 1
        taken.add(name)
        found.append(name)
    return found


def _setting_texts(tasks: list[Settings]) -> list[str]:
    """Return each task in words, with what differs written out where two would read alike."""
    texts, flat = list(map(setting_text, tasks)), list(map(_flattened, tasks))
    alike = defaultdict(list)
    for k, (task, text) in enumerate(zip(tasks, texts)):
        alike[task["dataset"], text].append(k)
    for group in alike.values():
        first = flat[group[0]]
        keys = {key for k in group for key in first | flat[k] if first.get(key) != flat[k].get(key)}
        for k in group if keys else ():
            details = (f"{SYMBOLS.get(key, key)}={flat[k].get(key)}" for key in sorted(keys))
            texts[k] += f" ({', '.join(details)})"
    return texts


def _flattened(task: Settings) -> Settings:
    return task["parameters"] | _without(task, "parameters", "grid", "tol", "size") | task["grid"]


def trial_lines(trials: list[Settings]) -> Iterable[str]:
    for settings, named in zip(trials, names(trials)):
        run = describe({key: settings[key] for key in ("tol", "size", "split", "fold", "repeat")})
        run += ["budget {}={:g}".format(*settings["budget"])] if "budget" in settings else []
        yield "\t".join([settings["dataset"], named["label"], named["setting"], ", ".join(run)])
