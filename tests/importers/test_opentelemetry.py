"""`harness score` on traces that real instrumentation wrote. See make_files.py."""

import json
import random

import pytest

from tests.logs import FILES, lines, score, spoiled, write_lines
from tests.shared import read_lines

WRITERS = ["otel", "otel-events", "openllmetry", "pydantic-ai"]
PAIRS = [(6, 7), (9, 9), (12, 12)]
RESULTS = [("p6", True, 2, 200), ("p9", False, 2, 200), ("p12", True, 2, 200)]


@pytest.fixture(autouse=True)
def _dataset(project):
    project.write([{"id": f"p{a}", "question": f"What is {a} times {b}?", "answer": a * b} for a, b in PAIRS])


def results(project):
    return lines(project, "problem", "correct", "turns", "input_tokens")


def spans_in(export):
    return [span for each in export["resourceSpans"] for scope in each["scopeSpans"] for span in scope["spans"]]


def chats_in(export):
    return [span for span in spans_in(export) if span["name"].startswith("chat")]


@pytest.mark.parametrize("writer", WRITERS)
def test_each_instrumentation_gives_the_same_results(project, writer):
    project.run("score", FILES / f"{writer}.jsonl", "--dataset", "data.jsonl")
    assert results(project) == RESULTS
    (made,) = project.rows()[1]["tool_calls"]
    assert (made["name"], made["arguments"], made["result"]) == ("multiply", {"a": 9, "b": 8}, 72)
    assert project.summary()["context"]["prompts"]["default"].startswith("Be exact")
    assert set(project.column("model")) == {"bad"}


def test_one_document_in_any_order(project):
    merged = [each for export in read_lines(FILES / "otel.jsonl") for each in export["resourceSpans"]]
    for scope in (scope for each in merged for scope in each["scopeSpans"]):
        scope["spans"].reverse()
    project.file("logs/a.json", json.dumps({"resourceSpans": merged[::-1]}, indent=1))
    score(project)
    assert results(project) == RESULTS


@pytest.mark.parametrize("writer", ["otel", "otel-events"])
def test_spans_that_were_exported_twice_count_once(project, writer):
    exports = read_lines(FILES / f"{writer}.jsonl")
    write_lines(project, exports * 2, "logs/a.jsonl")
    write_lines(project, exports[:2], "logs/b.jsonl")
    score(project)
    assert results(project) == RESULTS
    assert project.column("calls") == [1, 1, 1]


def test_numbered_attributes(project):
    values = {"request.model": "m", "prompt.0.role": "user", "prompt.0.content": "What is 6 times 7?"}
    values |= {"completion.0.role": "assistant", "completion.0.content": "42"}
    attributes = [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in values.items()]
    span = {"traceId": "1", "spanId": "2", "attributes": attributes}
    write_lines(project, [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}], "logs/a.jsonl")
    score(project)
    assert lines(project, "problem", "correct") == [("p6", True)]


def test_a_failed_call_and_a_missing_span_are_unscored(project):
    exports = read_lines(FILES / "otel.jsonl")
    chats_in(exports[0])[1]["status"] = {"code": 2, "message": "Connection error."}
    chats_in(exports[1])[1]["attributes"] = []
    write_lines(project, exports, "logs/a.jsonl")
    score(project, code=3)
    assert lines(project, "correct", "outcome") == [(None, "api_error"), (None, "missing"), (True, "answered")]


def test_spans_without_content_say_how_to_capture_it(project):
    spans = [export for export in read_lines(FILES / "otel-events.jsonl") if "resourceSpans" in export]
    write_lines(project, spans, "logs/a.jsonl")
    assert "CAPTURE_MESSAGE_CONTENT" in score(project, code=2)


@pytest.mark.slow
def test_no_change_to_a_span_is_a_fault_of_the_harness(project):
    rng = random.Random(5)
    for number in range(200):
        text = (FILES / f"{rng.choice(WRITERS)}.jsonl").read_text().replace('"traceId": "', f'"traceId": "{number}')
        exports = list(map(json.loads, text.splitlines()))[:2]
        span = rng.choice(spans_in(exports[0]))
        for attribute in span.get("attributes", []):
            held = attribute["value"].get("stringValue", "")
            if held.startswith("[") and rng.random() < 0.5:
                attribute["value"]["stringValue"] = json.dumps(spoiled(json.loads(held), rng))
        write_lines(
            project, [spoiled(each, rng, 0.95) for each in exports] if number % 2 else exports, f"logs/{number}.jsonl"
        )
    score(project, "--prompt", "p", code=3)
    assert True in project.column("correct")
