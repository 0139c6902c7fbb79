import pandas as pd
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


def test_bases_filter_and_add(hands, base):
    mixed = hands.assign(mao_source="human", pe_source="agent")
    people, agents = tl.CaseBase(mixed, source="human"), tl.CaseBase(mixed, source=["agent"])
    assert (people.cases.seat == "mao").all()
    assert len(people + agents) == len(base)
    assert (people + agents).data == "human + agent"
    with pytest.raises(ValueError, match="different rules"):
        base + tl.CaseBase(log_of(("3c 4c 12o", "1e 5b 6b", "deck"), rules=str(tl.Rules(30))))


def test_an_edited_table_is_a_case_base_again():
    base = tl.CaseBase(tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 4, rules=tl.Rules(30, flor=False)).hands)
    again = tl.CaseBase(base.cases)
    assert (again.records == base.records).all()
    assert again.rules == base.rules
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


def test_a_series_finds_its_own_rows_or_is_refused(base):
    table = base.cases.sort_values("p")
    made, strong = tl.CaseBase(table), table.p > 0.5
    assert made[strong].cases.p.min() > 0.5
    assert made[made.cases.p > 0.5].cases.p.min() > 0.5
    assert (tl.CBRAgent(made, clusterer=strong).clusters == (made.cases.p > 0.5)).all()
    assert base[table.index.to_numpy()][strong].cases.p.min() > 0.5
    unclear = [
        (made, table.sort_values("score")),
        (base + base, pd.concat([table, table])),
        (made[strong], table[strong]),
        (made + base[:0], table),
        (base, table.head(9)),
    ]
    for own, other in unclear:
        with pytest.raises(ValueError, match="take it from this base's cases"):
            own[other.won == 1]
    with pytest.raises(ValueError, match="missing values"):
        base[base.cases.deception.astype("string") == "bluff"]


def test_flor_stays_off_through_a_merge_and_another_program():
    hands = tl.duel(tl.ScriptedAgent(), tl.RandomAgent(), 4, rules=tl.Rules(flor=False)).hands
    for table in (tl.CaseBase(hands).cases, tl.replay(hands)):
        merged = table.merge(pd.DataFrame({"match": range(4), "group": "pilot"}))
        merged.to_parquet("rewritten.parquet")
        assert not tl.CaseBase(merged.merge(hands[["match", "rules"]].drop_duplicates(), on="match")).rules.flor
        assert tl.CaseBase(merged).rules == tl.CaseBase.load("rewritten.parquet").rules == tl.Rules(flor=False)
    tl.SurveyScreen(merged.head(3), "ana", "ana.jsonl").stand_in(tl.RandomAgent())
    assert not tl.CaseBase(tl.read_surveys("ana.jsonl").copy()).rules.flor
    with pytest.raises(ValueError, match=r"row 1, column rules: differs"):
        tl.CaseBase(merged.assign(rules=merged.rules.head(1)))


def test_a_table_of_cases_is_never_left_with_other_labels_than_were_asked_for(hands, base):
    strict = tl.Labelling(weak=0.3)
    assert len(tl.CaseBase(tl.CaseBase(hands, labelling=strict).cases, labelling=strict)) == len(base)
    passes = base.cases.query("answer == 'pass'")
    mismatches = [(base.cases, strict), (tl.CaseBase(hands, labelling=strict).cases, tl.Labelling())]
    for table, labelling in [*mismatches, (passes, tl.Labelling(strong=0.6))]:
        with pytest.raises(ValueError, match="pass the hand log"):
            tl.CaseBase(table, labelling=labelling)


@pytest.mark.parametrize(
    ("change", "accepted"),
    [
        ({"points": 0.5}, "a whole number .* not fractional"),
        ({"answer": "fold"}, "one of pass, refuse"),
        ({"won": "yes"}, "a number"),
    ],
)
def test_an_edited_cell_is_refused_with_what_would_do(base, change, accepted):
    with pytest.raises(ValueError, match=f"row 0, column {next(iter(change))}: must be {accepted}"):
        tl.CaseBase(base.cases.assign(**change))


def test_tables_go_in_wherever_views_do(base):
    cases = base.cases.sample(200, random_state=0)
    assert (tl.win_probability(cases) == cases.p).all()
    assert tl.allows(cases, cases.answer).all()
    assert (tl.allows(cases, "truco") == tl.allows(cases, tl.Answer.TRUCO)).all()
    assert (tl.allows(cases, "deck") == (cases.question == "card")).all()
    derived = tl.with_derived(cases)
    assert (derived.solved_p == tl.solved_probability(base[cases.index.to_numpy()].views)).all()
    assert (derived.lacking == (24 - cases.score - cases.gained).clip(lower=0)).all()


def test_a_column_of_ranges_is_saved_as_text(base):
    binned = tl.CaseBase(base.cases.assign(band=pd.cut(base.cases.p, 4)))
    binned.save("base.parquet")
    assert tl.CaseBase.load("base.parquet").cases.band.tolist() == binned.cases.band.astype(str).tolist()


def test_a_deception_goes_with_the_answer_that_made_it(base):
    calls = base.cases.query("question == 'truco_call'")
    assert (calls.deception == "truco_bluff").any()
    assert not (tl.CaseBase(calls.assign(answer="pass")).cases.deception == "truco_bluff").any()
    assert tl.CaseBase(calls).cases.deception.tolist() == calls.deception.tolist()
