"""The stored form is an allow-list. Each field of the model is on it, or is left out for a reason."""

import pytest

from subagent_otel import model
from subagent_otel.store import form

CONTENT = "content"
PATH = "a path"
PRICED = "made again by pricing"
OF_A_READING = "true only of one reading"
LEFT_OUT = {
    "Usage": {"unsplit": "only in sums"},
    "Call": {"text": CONTENT, "cost": PRICED, "cost_source": PRICED},
    "ToolCall": {"subject": CONTENT, "input": CONTENT, "output": CONTENT},
    "RunLink": {},
    "Run": {"task": CONTENT, "error_text": CONTENT},
    "Provenance": {},
    "Prompt": {"cwd": PATH, "unattributed": PRICED, "ready_at": OF_A_READING},
    "Total": {},
    "Counters": {},
    "Result": {},
    "Gap": {"file": PATH},
    "Matches": {},
    "Invocation": {
        "name": PATH,
        "files": PATH,
        "warnings": PRICED,
        "guessed_prices": PRICED,
        "remainders": PRICED,
        "was_in_a_folder": OF_A_READING,
        "is_a_repeat": OF_A_READING,
        "as_observed": OF_A_READING,
    },
}


def fields_of(name):
    return getattr(model, name).__match_args__


@pytest.mark.parametrize("name", LEFT_OUT)
def test_every_field_of_the_model_is_stored_or_left_out_on_purpose(name):
    stored = getattr(form, f"Stored{name}").__struct_fields__
    assert sorted(fields_of(name)) == sorted([*stored, *LEFT_OUT[name]])


def test_a_share_is_stored_with_every_kind_of_token():
    assert fields_of("Share") == ("usage", "cost")
    assert set(form.StoredShare.__struct_fields__) == {"cost", *form.StoredUsage.__struct_fields__}


@pytest.mark.parametrize("name", ["Usage", "ToolCall"])
def test_what_is_unpacked_by_position_is_in_the_models_order(name):
    stored = getattr(form, f"Stored{name}").__struct_fields__
    assert fields_of(name)[: len(stored)] == stored
