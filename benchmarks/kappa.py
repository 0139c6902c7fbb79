"""How often kappa's interval holds the true value. Each player gives a position's own answer, or else one by lot."""

from itertools import product

import numpy as np

from truco_lab.people.kappa import kappa_of

SAMPLES = 300
ANSWERS = ([0.5, 0.5], [0.85, 0.15], [0.5, 0.35, 0.15])  # how common each is
KAPPAS = (0, 0.3, 0.6, 0.9)


def coverage(players: int, positions: int, chances: list[float], kappa: float, rng) -> tuple[float, float]:
    """The share of the intervals that exist which hold it, and their mean width."""
    found = []
    for _ in range(SAMPLES):
        own, by_lot = (rng.choice(len(chances), (positions, size), p=chances) for size in (1, players))
        _, low, high, _ = kappa_of(np.where(rng.random(by_lot.shape) < kappa**0.5, own, by_lot), 0)
        found += [] if np.isnan(low) else [(low <= kappa <= high, high - low)]
    return np.mean(found, axis=0)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("| players | positions | covers, on average | in the worst population | mean width |\n|--:|--:|--:|--:|--:|")
    for size in ((2, 2), (2, 10), (2, 40), (3, 10), (3, 40)):
        covers, widths = np.transpose([coverage(*size, *population, rng) for population in product(ANSWERS, KAPPAS)])
        print(f"| {size[0]} | {size[1]} | {covers.mean():.0%} | {covers.min():.0%} | {widths.mean():.2f} |", flush=True)
