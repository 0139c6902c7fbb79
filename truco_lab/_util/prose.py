"""Settings in words, for a paragraph on methods."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from truco_lab._util.settings import chosen_settings

_LONGEST_LIST = 20
_UNSAID = ("seed", "random_state")  # they are said once for all
_ALWAYS_SAID = ("n_clusters", "n_components")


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
    return function_name(value).replace("<lambda>", "an unnamed function")


def function_name(value: Any) -> str:
    """A short text for a function, or for any other value, without its address.

    >>> function_name(partial(round, ndigits=2))
    'round(ndigits=2)'
    """
    if isinstance(value, partial):
        given = [*map(in_prose, value.args), *(f"{name}={in_prose(own)}" for name, own in value.keywords.items())]
        return f"{function_name(value.func)}({', '.join(given)})"
    text = getattr(value, "__name__", None) or " ".join(str(value).split())
    return re.sub(r"<(?:function )?(?:\S*\.)?([^\s.]+)(?: object)? at 0x\w+>| at 0x\w+", r"\1", text)


def settings_in_prose(owner: Any) -> list[str]:
    """Its number of clusters, and its arguments that differ from their defaults, such as "min_cases 30"."""
    sizes = {name: size for name in _ALWAYS_SAID if (size := getattr(owner, name, None)) is not None}
    texts = {name: in_prose(value) for name, value in (sizes | chosen_settings(owner)).items() if name not in _UNSAID}
    return [f"{name} {text}" for name, text in texts.items() if text]
