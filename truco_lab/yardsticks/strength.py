"""The paper's formula of strength, judged by the solver."""

import numpy as np
import pandas as pd

from truco_lab._util.checks import require_count
from truco_lab._util.compiled import compiled
from truco_lab._util.statistics import SHARE, mean_estimate, mean_share
from truco_lab._util.workers import derive, one_thread
from truco_lab.game import engine
from truco_lab.game.cards import CODES, random_deals
from truco_lab.game.engine import MAO, STANDARD
from truco_lab.game.odds import strength_of
from truco_lab.game.solver import open_winner


def judge_strength(deals: int = 40_000, seed: int = 0) -> pd.DataFrame:
    """How often each predictor names the solver's winner, on the half of the random `deals` that none was fitted on.

    "One number a hand" has the formula's form: a network scores each hand alone, and the higher score wins. `seed`
    decides the deals and the fits.
    """
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    require_count("deals", deals, least=100)
    cards = engine.new_states(random_deals(deals, derive(seed, "deals")), 0, STANDARD)["cards"]
    mao_wins = _mao_wins(CODES[cards])
    levels = np.unique(CODES, return_inverse=True)[1][cards] / 7 - 1
    train, test = slice(deals // 2), slice(deals // 2, None)
    settings = {"hidden_layer_sizes": (32, 32), "early_stopping": True, "random_state": derive(seed, "network") % 2**32}
    with one_thread():
        alone = MLPRegressor(**settings).fit(
            levels[train].reshape(-1, 3), np.column_stack([mao_wins, ~mao_wins])[train].ravel()
        )
        both = MLPClassifier(**settings).fit(levels[train].reshape(-1, 6), mao_wins[train])
        predictions = {
            "the paper's formula": strength_of(cards[test, 0]) >= strength_of(cards[test, 1]),
            "network, one number a hand": alone.predict(levels[test, 0]) >= alone.predict(levels[test, 1]),
            "network, both hands and seats": both.predict(levels[test].reshape(-1, 6)),
        }
    right = {name: (predicted == mao_wins[test]).astype(float) for name, predicted in predictions.items()}
    formula = right["the paper's formula"]
    gains = {
        name: mean_estimate(hits - formula, SHARE.difference) for name, hits in right.items() if hits is not formula
    }
    rows = [(*mean_share(hits), *gains.get(name, (0.0, 0.0, 0.0))) for name, hits in right.items()]
    columns = ["accuracy", "low", "high", "gain", "gain_low", "gain_high"]
    return pd.DataFrame(rows, pd.Index(right, name="predictor"), columns).assign(data="random deals", seed=seed)


@compiled
def _mao_wins(codes: np.ndarray) -> np.ndarray:
    wins = np.empty(len(codes), np.bool_)
    for i, (mao, pe) in enumerate(codes.astype(np.int64)):
        wins[i] = open_winner((mao[0], mao[1], mao[2]), (pe[0], pe[1], pe[2]), 0) == MAO
    return wins
