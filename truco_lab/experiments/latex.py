"""Tables for a paper."""

import re

import pandas as pd

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"} | {c: f"\\{c}" for c in "&%$#_{}"}


def in_words(name: object) -> str:
    """A column's name as a heading."""
    words, colon, value = str(name).partition(": ")
    return words[:1].upper() + words[1:].replace("_", " ") + colon + value


def latex_table(cells: pd.DataFrame, about: str, caption: str | None, label: str) -> str:
    """A comment says `about` whatever the `caption` is, so that the table's source names its data."""

    def escaped(text: object) -> str:
        plain = "".join(_LATEX.get(letter, letter) for letter in " ".join(str(text).split()))
        return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", plain)

    if not re.fullmatch(r"[\w:./ -]*", label):
        raise ValueError(f"a label is made of letters, digits and the marks : . / - _, not {label!r}")
    table = cells.style.hide().format(escaped).format_index(lambda name: escaped(in_words(name)), axis="columns")
    table.set_table_styles([{"selector": "small", "props": ":"}])
    title = escaped(about if caption is None else caption) or None
    latex = table.to_latex(caption=title, label=label or None, position_float="centering", hrules=True)
    return latex if caption is None else f"% {escaped(about)}\n{latex}"
