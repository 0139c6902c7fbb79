"""Digests of the package's own source, for caches that must not outlive an edit."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


@cache
def source_digest(path: Path) -> str:
    """Changes with a file, and with every file of the package that it imports, directly or not."""
    reached, waiting = set(), [path]
    while waiting:
        if (source := waiting.pop()) not in reached:
            reached.add(source)
            waiting += _read(source)[1]
    return hashlib.sha256(b"".join(_read(source)[0] for source in sorted(reached))).hexdigest()


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A file's text as this process first saw it, and the package's files that it imports."""
    text = path.read_bytes()
    modules = (module for node in ast.parse(text).body for module in _imported(node, path))
    files = (file for module in modules for file in (module.with_suffix(".py"), module / "__init__.py"))
    return text, [file for file in files if file.is_relative_to(PACKAGE) and file.is_file()]


def _imported(node: ast.AST, importer: Path) -> Iterator[Path]:
    """Where each name that a statement imports would be, if it were a module."""
    if isinstance(node, ast.Import):
        yield from (PACKAGE.parent.joinpath(*alias.name.split(".")) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        root = importer.parents[node.level - 1] if node.level else PACKAGE.parent
        module = root.joinpath(*(node.module or "").split("."))
        yield from (module, *(module / alias.name for alias in node.names))
    elif isinstance(node, ast.If | ast.Try):
        for child in ast.iter_child_nodes(node):
            yield from _imported(child, importer)
