import pytest

from memory.summaries import summary
from memory.text import tokens
from tests.support.api_client import create_assistant_message
from tests.support.model import TruncatedResponse
from tests.support.polling import wait_until

EMPTY_NOTES = {heading: [] for heading in summary.HEADINGS}


def create_filler_turns(start, count):
    return [
        message
        for n in range(start, start + count)
        for message in (f"I need to check parcel {n} at 4pm.", create_assistant_message("Sure thing."))
    ]


def test_exact_details_survive_a_thousand_turns_within_the_budget(ann):
    ann.send_and_wait("We meet Dr Okafor in Xi'an on 3 May 2027 at 14:30.", "我需要在周五前付清18650元尾款。")
    for start in range(0, 1000, 100):
        ann.send_and_wait(*create_filler_turns(start, 100))
    fields = ann.get("/sessions/s")["summary"]
    assert tokens.count_tokens("".join(text for text in fields.values() if text != "unknown")) <= summary.TOKEN_BUDGET
    assert "Xi'an" in fields["places"] and "Okafor" in fields["people"] and "3 May 2027 at 14:30" in fields["times"]
    assert "18650" in fields["tasks"]


def test_unsupported_model_notes_are_dropped_and_omitted_details_are_added(ann, model):
    model.scripts["notes"] = EMPTY_NOTES | {
        "places": ["Trip to Xi'an"],
        "times": ["Trip to Xi'an at 9:45"],
        "people": ["Zed"],
    }
    ann.send_and_wait("Our trip goes to Xi'an.", "My booking number is 77120.", *["ok"] * 16)
    fields = ann.get("/sessions/s")["summary"]
    assert "Trip to Xi'an" in fields["places"] and "77120" in fields["tasks"]
    assert fields["times"] == fields["people"] == "unknown"


@pytest.mark.parametrize(
    "malformed_response", ["They are planning a trip.", {"places": "Paris"}, TruncatedResponse('{"places": [')]
)
def test_a_malformed_response_leaves_the_summary_unchanged(ann, model, malformed_response):
    ann.send_and_wait("Our trip goes to Xi'an.", *create_filler_turns(0, 17))
    original_summary = ann.get("/sessions/s")["summary"]
    model.scripts["notes"] = malformed_response
    ann.send_messages(*create_filler_turns(17, 5))
    wait_until(lambda: any(job["error"] for job in ann.get("/jobs")["results"]))
    assert ann.get("/sessions/s")["summary"] == original_summary and "Xi'an" in original_summary["places"]
