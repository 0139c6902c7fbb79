"""The class of our figures. It has a file of its own because importing matplotlib is slow."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure


class ShownOnce(Figure):
    """Stays pyplot's current figure, for `plt.savefig`, until a notebook shows it: else it would be shown twice."""

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        plt.close(self)
        return {}
