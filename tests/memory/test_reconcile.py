from datetime import UTC, datetime, timedelta
from itertools import pairwise
from uuid import UUID

from hypothesis import given
from hypothesis import strategies as st

from memory.facts import claims, predicates
from memory.facts.claims import Claim
from memory.facts.reconciliation import reconcile_claims

START = datetime(2024, 1, 1, tzinfo=UTC)
VALUES = st.sampled_from(["a", "b", "c"])


def create_slot_strategy(*predicate_names, plain=False):
    flag_strategy = st.just(False) if plain else st.booleans()
    claim_strategy = st.builds(
        Claim,
        subject=st.just("user"),
        predicate=st.sampled_from(predicate_names),
        object=VALUES,
        text=st.just(""),
        at=st.integers(0, 6).map(lambda days: START + timedelta(days)),
        confidence=st.floats(0.1, 1),
        retracts=flag_strategy,
        replaces=st.booleans(),
        by_hand=flag_strategy,
        corrects=st.none() if plain else st.none() | VALUES,
    )
    return st.lists(claim_strategy, min_size=1, max_size=10).map(
        lambda generated_claims: {UUID(int=n): c for n, c in enumerate(generated_claims)}
    )


ANY_SLOT = (
    create_slot_strategy("city")
    | create_slot_strategy("allergy")
    | create_slot_strategy("likes", "dislikes")
    | create_slot_strategy("drives")
)


def list_current_versions(slot):
    return [history[-1] for history in reconcile_claims(slot) if history[-1].is_current]


@given(ANY_SLOT, st.randoms())
def test_the_order_of_arrival_does_not_matter(slot, random):
    assert reconcile_claims(dict(random.sample(list(slot.items()), len(slot)))) == reconcile_claims(slot)


@given(ANY_SLOT)
def test_versions_do_not_overlap_and_every_statement_supports_one(slot):
    histories = reconcile_claims(slot)
    for earlier, later in (pair for history in histories for pair in pairwise(history)):
        assert not earlier.is_current and earlier.valid_from <= earlier.valid_to <= later.valid_from
    supporting_ids = [statement_id for history in histories for span in history for statement_id in span.supported_by]
    assert sorted(supporting_ids) == [statement_id for statement_id, claim in slot.items() if not claim.retracts]
    values = [span.wording.value for span in list_current_versions(slot)]
    assert len(values) == len(set(values))


@given(create_slot_strategy("city"))
def test_a_single_valued_predicate_has_at_most_one_history(slot):
    assert len(reconcile_claims(slot)) <= 1


@given(create_slot_strategy("city", plain=True))
def test_the_latest_value_is_current(slot):
    [current] = list_current_versions(slot)
    assert current.wording.value == max(slot.items(), key=lambda item: (item[1].at, item[0]))[1].value


@given(create_slot_strategy("allergy", plain=True))
def test_no_allergy_overwrites_another_and_repeats_never_lower_confidence(slot):
    assert {span.wording.value for span in list_current_versions(slot)} == {claim.value for claim in slot.values()}
    assert all(
        slot[statement_id].confidence <= span.confidence <= 1
        for span in list_current_versions(slot)
        for statement_id in span.supported_by
    )


def test_synonyms_are_normalised_across_languages():
    assert {predicates.resolve_predicate(name).name for name in ["Lives In", "居住地", "current_city"]} == {"city"}
    assert {predicates.resolve_predicate(name).name for name in ["is allergic to", "过敏原", "has_allergies"]} == {
        "allergy"
    }
    assert [claims.build_wording(subject, "location", "x").predicate for subject in ("me", "spare key")] == [
        "city",
        "location",
    ]
    assert (
        claims.normalize_value("The Peanuts.") == claims.normalize_value("peanut")
        and claims.normalize_value("苏州市") == "苏州"
    )
