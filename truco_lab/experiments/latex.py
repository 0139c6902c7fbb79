"""Tables for a paper."""

import re
from collections.abc import Iterable

import pandas as pd

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"} | {c: f"\\{c}" for c in "&%$#_{}"}
_MOST_LETTERS = 15


def in_words(name: object) -> str:
    """A column's name as a heading."""
    words, colon, value = str(name).partition(": ")
    return words[:1].upper() + words[1:].replace("_", " ") + colon + value


def escaped(text: object) -> str:
    plain = "".join(_LATEX.get(letter, letter) for letter in " ".join(str(text).split()))
    return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", plain)


def latex_table(
    cells: pd.DataFrame,
    about: str,
    caption: str | None,
    label: str,
    brackets: str,
    notes: Iterable[str] = (),
    is_tight: bool = False,
) -> str:
    """A comment says `about` whatever the `caption` is, so that the table's source names its data.

    The `notes` stand below the table, and so does the meaning of its `brackets` if the caption is the user's. If the
    table `is_tight`, its type is smaller, and a long text gets several lines.
    """
    if not re.fullmatch(r"[\w:./ -]*", label):
        raise ValueError(f"a label is made of letters, digits and the marks : . / - _, not {label!r}")
    shown = _wrapped if is_tight else escaped
    table = cells.style.hide().format(shown).format_index(lambda name: shown(in_words(name)), axis="columns")
    size = r"footnotesize\setlength{\tabcolsep}{2.5pt}" if is_tight else "small"
    table.set_table_styles([{"selector": size, "props": ":"}])
    title = escaped(about if caption is None else caption) or None
    latex = table.to_latex(caption=title, label=label or None, position_float="centering", hrules=True)
    notes = notes if caption is None else [brackets, *notes]
    below = "".join(f"\\par\\smallskip\\raggedright {escaped(sentence)}\n" for sentence in notes)
    latex = latex.replace("\\end{table}", below + "\\end{table}")
    return latex if caption is None else f"% {escaped(about)}\n{latex}"


def _wrapped(text: str) -> str:
    is_long = len(text) > _MOST_LETTERS and not re.fullmatch(r"[\d.%() -]+", text)
    return rf"\parbox[t]{{0.2\linewidth}}{{\raggedright {escaped(text)}\strut}}" if is_long else escaped(text)
