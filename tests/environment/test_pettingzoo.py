import numpy as np

import truco_lab as tl


def test_pettingzoos_own_tests_pass():
    from pettingzoo.test import api_test, render_test, seed_test

    api_test(tl.env(), num_cycles=300)
    render_test(tl.env)
    seed_test(tl.env, num_cycles=100)


def test_a_policy_sees_in_a_duel_what_it_saw_in_the_environment():
    env = tl.env()

    def policy(seen):
        return (
            seen["action_mask"][..., :14].astype(bool)
            * (1 + (seen["observation"].sum(-1, keepdims=True) + np.arange(14)) % 5)
        ).argmax(-1)

    def full(seen):
        return np.where(
            seen["action_mask"][..., 16:].any(-1), 16 + seen["action_mask"][..., 16:].argmax(-1), policy(seen)
        )

    class Trained(tl.Agent):
        uses_counters = True

        def answer(self, views, rng):
            return full(env.encode(views))

    env.reset(seed=1)
    rewards = {}
    for agent in env.agent_iter():
        seen, rewards[agent], is_over, *_ = env.last()
        waiting = env.observe("player_1" if agent == "player_0" else "player_0")
        assert not waiting["action_mask"].any()
        assert (waiting["observation"] != seen["observation"]).any()
        env.step(None if is_over else full(seen))
    duel = tl.duel(Trained(), Trained(), 2, seed=1)
    assert env.match.hands.actions.tolist() == duel.hands.query("match == 0").actions.tolist()
    assert rewards == {"player_0": 1 if duel.matches.won[0] else -1, "player_1": -rewards["player_0"]}
