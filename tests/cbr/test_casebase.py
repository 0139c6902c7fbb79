import pytest
from helpers import log_of

import truco_lab as tl


def test_outcomes_of_cases():
    hands = log_of(
        ("3c 4c 12o", "1e 5b 6b", "3c 5b truco accept 12o 6b"), ("3c 4c 12o", "1o 2o 4o", "envido flor deck")
    )
    cases = tl.CaseBase(hands).cases
    first = cases[cases.hand_id == 0]
    assert first[first.question == "envido_call"][["won", "points"]].to_numpy().tolist() == [[0.5, 0]] * 2
    assert first[first.question == "card"][["answer", "points"]].to_numpy().tolist() == [
        ["high", 2],
        ["low", -2],
        ["middle", 2],
        ["middle", -2],
    ]
    assert cases[cases.hand_id == 1].answer.tolist() == ["flor", "pass", "deck"]


def test_an_open_envido_value_makes_no_envido_case():
    cases = tl.CaseBase(log_of(("3c 4c 12o", "1e 5b 6b", "envido refuse deck"), open_envido="pe")).cases
    assert cases.seat.tolist() == ["mao"] * 3


def test_bases_filter_add_and_resample(hands, base):
    mixed = hands.assign(mao_source="human", pe_source="agent")
    people, agents = tl.CaseBase(mixed, source="human"), tl.CaseBase(mixed, source=["agent"])
    assert (people.cases.seat == "mao").all() and len(people + agents) == len(base)
    assert (people + agents).data == "human + agent"
    sizes, drawn = base.cases.groupby("match").size(), base.resample(1).cases.groupby("match").size()
    assert (drawn % sizes[drawn.index] == 0).all() and (drawn // sizes[drawn.index]).sum() == len(sizes) > len(drawn)
    with pytest.raises(ValueError, match="different rules"):
        base + tl.CaseBase(log_of(("3c 4c 12o", "1e 5b 6b", "deck"), rules=str(tl.Rules(30))))


def test_an_edited_table_is_a_case_base_again():
    base = tl.CaseBase(tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 4, rules=tl.Rules(30, flor=False)).hands)
    again = tl.CaseBase(base.cases)
    assert (again.records == base.records).all() and again.rules == base.rules
    cases = base.cases.query("question == 'truco_call'").assign(answer="pass")
    assert set(tl.CBRAgent(tl.CaseBase(cases)).votes(cases).answer.dropna()) == {"pass"}
    for column, value in {
        "answer": "high",
        "points": 300,
        "won": 2,
        "high": 5,
        "scenario": "card/0",
        "p": None,
    }.items():
        edited = cases.astype({column: object})
        edited.loc[cases.index[3], column] = value
        with pytest.raises(ValueError, match=f"row {cases.index[3]}, column {column}"):
            tl.CaseBase(edited)


def test_a_mask_of_zeros_and_ones_is_a_mask(base):
    mask = base.cases.p > 0.9
    for numbers in (mask.astype(int), mask.to_numpy(float), mask.astype(int).tolist()):
        assert (base[numbers].records == base[mask].records).all()
    assert len(base[[0, 1, 1]]) == 3
