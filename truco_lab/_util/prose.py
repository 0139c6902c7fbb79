"""Settings in words, for a paragraph on methods."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import pandas as pd

_LONGEST_LIST = 20
_UNSAID = ("seed", "random_state", "progress", "cache")  # they are said once for all, or change no result


def listed(words: Iterable[str]) -> str:
    """
    >>> listed(["a", "b", "c"]), listed(["a"])
    ('a, b and c', 'a')
    """
    *others, last = list(words) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def in_prose(value: Any) -> str:
    """Data is named elsewhere, so it is left out.

    >>> from sklearn.cluster import KMeans
    >>> in_prose({"envido": KMeans(4), "truco": KMeans(4), "card": KMeans(2)})
    'KMeans (n_clusters 4) for envido and truco; KMeans (n_clusters 2) for card'
    """
    if hasattr(value, "in_prose"):
        return value.in_prose()
    if hasattr(value, "description"):
        return value.description
    if any(hasattr(type(value), name) for name in ("checksum", "checksums", "columns")):
        return ""
    if isinstance(value, Mapping):
        keys = defaultdict(list)
        for key, item in value.items():
            keys[in_prose(item)].append(str(key))
        return "; ".join(f"{words} for {listed(own)}" for words, own in keys.items())
    if isinstance(value, list | tuple | np.ndarray | pd.Series):
        return f"{len(value):,} values" if len(value) > _LONGEST_LIST else listed(map(in_prose, value))
    if hasattr(value, "steps"):
        return ", then ".join(in_prose(step) for _, step in value.steps)
    has_words = type(value).__str__ is not object.__str__
    if (hasattr(value, "get_params") or is_dataclass(value)) and not isinstance(value, type) and not has_words:
        chosen = "; ".join(settings_in_prose(value))
        return f"{type(value).__name__} ({chosen})" if chosen else type(value).__name__
    if name := getattr(value, "__name__", None):
        return "an unnamed function" if name == "<lambda>" else name
    return re.sub(r"<.*\.(\w+) object at 0x\w+>", r"\1", " ".join(str(value).split()))


def settings_in_prose(owner: Any) -> list[str]:
    """Its arguments that differ from their defaults, such as "min_cases 30"."""
    parameters = (known for name, known in inspect.signature(type(owner)).parameters.items() if name not in _UNSAID)
    texts = ((known, in_prose(getattr(owner, known.name, known.default))) for known in parameters)
    return [f"{known.name} {text}" for known, text in texts if text not in ("", in_prose(known.default))]
