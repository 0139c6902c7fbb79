"""Changes to the state of the whole process, which blocks in several threads may make at once."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


class SharedChange:
    """Blocks that overlap would restore each other's changes. So the first makes one more, and the last undoes it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks = 0
        self._outermost = ExitStack()

    @contextmanager
    def by(self, change: Callable[[], AbstractContextManager]) -> Iterator[None]:
        with self._lock:
            if not self._blocks:
                self._outermost.enter_context(change())
            self._blocks += 1
        try:
            with change():
                yield
        finally:
            with self._lock:
                self._blocks -= 1
                if not self._blocks:
                    self._outermost.close()
