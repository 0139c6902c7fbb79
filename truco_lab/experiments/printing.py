"""How a result prints, in a terminal and in a notebook: a table of text, and sentences below it."""

from html import escape

import pandas as pd

from truco_lab._util.checks import as_typed


class Printed:
    def _wide(self) -> pd.DataFrame:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join([self._wide().to_string(index=False), *self._notes()])

    def _repr_html_(self) -> str:
        table = self._wide().to_html(index=False).replace("<td>", '<td style="white-space:nowrap">')
        return as_typed(f"{table}<p>{'<br>'.join(map(escape, self._notes()))}</p>")
