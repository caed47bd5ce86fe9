"""What real servers do that could hide a model's failure, or put a score down to the wrong cause."""

import json
import random
import time
from collections import Counter

import pytest
import yaml

from harness.models import CHAT, RESPONSES, requested_effort
from tests.project import KEY, PRICE, sums
from tests.server import Raw, Turn, call, completion, error, failing_first, say, script, usage
from tests.shared import DATA, needs_data

ADD = call("sum_numbers", a=2, b=2)
LIMIT = "Could not finish the message because max_tokens or model output limit was reached. Please try again."


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("harness.models.retries._FIRST_WAIT_S", 0.001)


def number_in(chat):
    return int(chat.question.split()[2])


def stream(chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def solve(chat):
    return [say(str(number_in(chat) + 100))]


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (error(400, LIMIT), "truncated"),
        (error(500, 'unexpected tokens remaining in message header: Some("to=functions.add")'), "no_answer"),
        (error(500, "Unexpected token 12606 while expecting start token 200006"), "no_answer"),
        (Raw(200, {"error": {"code": 400, "message": "Unknown role: assistantassistant"}}), "no_answer"),
    ],
)
def test_a_models_failure_that_comes_as_an_error_is_never_sampled_again(project, server, fault, outcome):
    server.model = failing_first(fault)
    project.write(model="params = { max_output_tokens = 50 }").run("record")
    project.run("record")
    assert (project.column("outcome"), project.column("correct"), len(server.requests)) == ([outcome], [False], 1)


@pytest.mark.parametrize(
    ("fault", "detail", "remedy"),
    [
        (error(400, LIMIT), "cut off at `max_output_tokens` = 50", "Raise `max_output_tokens`"),
        (error(400, "Too long.", "context_length_exceeded"), "outgrew the context", "a longer context"),
    ],
)
def test_a_full_context_and_a_limit_on_output_have_their_own_remedies(project, server, fault, detail, remedy):
    server.model = script(ADD, fault)
    project.write(model="params = { max_output_tokens = 50 }").run("record")
    assert detail in project.column("cause_detail")[0]
    assert remedy in project.read("reports/latest/summary.json")


def google(status, message, **details):
    return Raw(status, [{"error": {"code": status, "message": message, "details": [details]}}])


def test_a_wait_that_is_only_in_the_body_is_kept(project, server):
    server.model = failing_first(google(429, "Quota exceeded.", retryDelay="0.3s"))
    began = time.monotonic()
    project.write(model='api = "chat"').run("record")
    assert time.monotonic() - began > 0.3
    server.model = script(google(429, "Quota exceeded.", retryDelay="78413s"))
    assert "asks for a wait of 78413 s" in project.run("record", "--fresh", code=3)


@pytest.mark.parametrize(
    "fault", [google(400, "Please renew it.", reason="API_KEY_INVALID"), google(400, "Please pass a valid API key")]
)
def test_a_bad_key_that_is_a_400_stops_the_server(project, server, fault):
    server.model = script(fault)
    assert "Check the API key" in project.write(sums(6), model='api = "chat"').run("record", "--concurrency", 1, code=3)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("item", "seen"),
    [
        ({"type": "mcp_call", "name": "add", "arguments": '{"a": 2}', "output": "4"}, ("add", {"a": 2}, 4)),
        ({"type": "mcp_call", "name": "add", "arguments": "{}", "error": "down"}, ("add", {}, "Error: down")),
        ({"type": "web_search_call", "action": {"query": "2+2"}}, ("web_search", {"action": {"query": "2+2"}}, None)),
        ({"type": "openrouter:web_search", "action": {}}, ("web_search", {"action": {}}, None)),
        ({"type": "shell_call", "call_id": "s", "action": {}}, ("shell", {"action": {}}, 4)),
    ],
)
def test_a_tool_that_the_server_runs_is_a_call(project, server, item, seen):
    server.model = script([item, {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "4"}]}, say("4")])
    project.write([{"id": "p", "question": "2 + 2?", "answer": 4, "expected_tools": []}]).run("record")
    (row,) = project.rows()
    assert [(made["name"], made["arguments"], made["result"]) for made in row["tool_calls"]] == [seen]
    assert (row["correct"], row["match_exact"]) == (True, False)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_tool_that_groq_runs_is_a_call(project, server, streamed):
    begun = {"index": 0, "type": "python", "arguments": '{"code": "2 + 2"}'}
    message = {"content": "4", "executed_tools": [begun | {"output": "4\n"}]}
    chunks = [{"choices": [{"delta": delta}]} for delta in ({"executed_tools": [begun]}, message)]
    server.model = script(Raw(200, stream(chunks)) if streamed else completion(**message))
    problem = {"id": "p", "question": "2 + 2?", "answer": 4, "expected_tools": []}
    project.write([problem], model='api = "chat"').run("record")
    (row,) = project.rows()
    assert row["tool_calls"] == [{"turn": 1, "name": "python", "arguments": {"code": "2 + 2"}, "result": 4}]
    assert (row["correct"], row["match_exact"]) == (True, False)


@needs_data
@pytest.mark.parametrize(
    ("name", "outcome"), [("openrouter_stream_error", "truncated"), ("snowflake_stream", "answered")]
)
def test_real_streams_with_odd_endings(project, server, name, outcome):
    (interaction,) = yaml.safe_load((DATA / f"misread/{name}.yaml").read_text(encoding="utf-8"))["interactions"]
    server.model = script(Raw(200, interaction["response"]["body"]["string"]))
    project.write(model='api = "chat"').run("record")
    assert (project.column("outcome"), len(server.requests)) == ([outcome], 1)
    assert project.column("output_tokens")[0] > 0


def piece(call_id, name, arguments, index=0):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("a", "mul", '{"x": 1}'), piece("b", "mul", '{"x": 2}')],
        [piece("a", "mul", '{"x"'), piece(None, None, ": 1}"), piece("b", "mul", '{"x"'), piece(None, None, ": 2}")],
        [piece("a", "mul", '{"x"'), piece("b", "mul", '{"x"'), piece("a", "mul", ": 1}"), piece("b", "", ": 2}")],
        [piece("", "mul", '{"x": 1}'), piece("", "mul", '{"x": 2}')],
        [piece("a", "mul", '{"x"'), piece("b", "mul", '{"x": 2}', index=1), piece("c", None, ": 1}")],
    ],
)
def test_streamed_calls_stay_apart(pieces):
    chunks = [{"choices": [{"delta": {"tool_calls": [each]}}]} for each in pieces]
    body = CHAT.parse(stream(chunks))
    assert [(made.name, made.arguments) for made in CHAT.read_turn({}, body)[1]] == [
        ("mul", '{"x": 1}'),
        ("mul", '{"x": 2}'),
    ]


def test_an_item_of_the_history_may_set_the_effort():
    update = {"type": "configuration_update", "reasoning": {"effort": "high"}}
    history = [update, {"role": "user", "content": "?"}, {"type": "configuration_update", "text": {}}]
    assert requested_effort(RESPONSES.request("m", "", history, [], "low", {})) == "high"


def test_an_agent_that_changes_the_effort_in_its_history_is_refused(project, server):
    items = [{"type": "configuration_update", "reasoning": {"effort": "high"}}, {"role": "user", "content": "?"}]
    request = json.dumps({"model": "m", "reasoning": {"effort": "low"}, "input": items}).encode()
    send = f"urllib.request.urlopen(os.environ['OPENAI_BASE_URL'] + '/responses', {request})"
    project.file("mine.py", f"import os, urllib.request\ndef solve(question):\n    {send}\n")
    project.write(top='efforts = ["low"]', tables='[agent]\nfunction = "mine:solve"')
    assert "sent the effort `high`" in project.run("record", code=3)
    assert (project.column("correct"), server.requests) == ([None], [])


@pytest.mark.parametrize(
    ("name", "tier", "ratios"),
    [
        ("gpt-5.5", "priority", [2.5]),
        ("gpt-4o", "fast", [1.7]),
        ("gpt-6.2-sol", "ultrafast", [3, 6]),
        ("m", "fast", [2]),
    ],
)
def test_a_tier_costs_its_listed_ratio_of_the_suites_price(project, server, name, tier, ratios):
    server.model = script(Turn([say("4")], {"service_tier": tier, "usage": usage(100, 20, 0, 0)}))
    project.write(name=name, model=f'{PRICE}\ntier = "{tier}"').run("record")
    assert round(project.column("cost_usd")[0] / 0.003, 6) in ratios  # ultrafast's depends on the day


@pytest.mark.parametrize("depth", [600, 5000])
def test_a_response_that_is_nested_too_deep_costs_its_episode_once(project, server, depth):
    deep = '{"output": [], "metadata": ' + "[" * depth + "]" * depth + "}"
    server.model = lambda chat: Raw(200, deep) if number_in(chat) == 2 else solve(chat)
    project.write(sums(3))
    for _ in range(2):
        assert "nested more than 100 deep" in project.run("record", code=3)
        assert (project.column("correct"), len(server.requests)) == ([True, None, True], 3)


def test_arguments_that_are_nested_too_deep_are_a_wrong_call(project, server):
    server.model = script(call("sum_numbers", '{"b": 1, "a": ' + "[" * 600 + "]" * 600 + "}"), "4")
    project.write().run("record")
    assert (project.column("correct"), project.column("failed_calls")) == ([True], [1])


def failing_on_even_problems(fault, times):
    attempts = Counter()

    def model(chat):
        if chat.turn == 1:
            return [ADD]
        attempts[chat.question] += 1
        return fault if number_in(chat) % 2 == 0 and attempts[chat.question] <= times else solve(chat)

    return model


@pytest.mark.parametrize("api", ["responses", "chat", "anthropic"])
def test_a_retry_stays_in_the_results_and_the_report(project, server, api):
    server.model = failing_on_even_problems(error(500, "the frobnicator jammed"), times=2)
    project.write(sums(4), model=f'api = "{api}"')
    for command in ("record", "replay"):
        output = project.run(command)
        assert (project.column("correct"), project.column("api_retries")) == ([True] * 4, [0, 2, 0, 2])
        assert project.column("retried_errors")[1] == ["HTTP 500: the frobnicator jammed"]
        (retried,) = project.summary()["retried"]
        assert (retried["episodes"], retried["retries"], retried["worst_accuracy"]) == (2, 4, 0.5)
        for report in (output, *(project.read(f"reports/latest/report.{kind}") for kind in ("md", "html"))):
            assert "the frobnicator jammed" in report
            assert "50.0%" in report


@pytest.mark.parametrize(("status", "options"), [(400, []), (403, []), (500, []), (400, ["--fresh"])])
def test_a_failure_is_kept_for_the_run_that_samples_it_again(project, server, status, options):
    server.model = failing_on_even_problems(error(status, "the frobnicator jammed"), times=1)
    project.write(sums(2), top="retries = 0").run("record", code=3)
    assert "the frobnicator jammed" in project.run("record", *options)
    assert project.column("api_retries") == [0, 1]
    project.run("record", "--fresh")
    assert project.column("api_retries") == [0, 0]


@pytest.mark.parametrize(("rejected", "retries"), [({1}, [1, 0]), ({2}, [0, 1]), ({1, 2}, [0, 0])])
def test_a_rejected_question_counts_only_if_the_server_accepts_others(project, server, rejected, retries):
    server.model = lambda chat: error(400, "the frobnicator jammed") if number_in(chat) in rejected else solve(chat)
    project.write(sums(2)).run("record", "--concurrency", 1, code=3)
    server.model = solve
    project.run("record")
    assert project.column("api_retries") == retries


def test_a_key_in_a_retried_error_reaches_no_file(project, server):
    server.model = failing_first(error(500, f"jammed on {KEY} and ghp_0123456789abcdefghijKLMNOP"))
    project.write().run("record")
    written = "".join(path.read_text() for path in project.folder.glob("cassettes/**/*") if path.is_file())
    assert ("jammed on" in written, KEY in written, "ghp_" in written) == (True, False, False)


@pytest.mark.parametrize("fault", [error(429, "Slow."), error(503, "The model is overloaded."), error(529, "No.")])
def test_a_busy_server_is_not_held_against_the_model(project, server, fault):
    server.model = failing_on_even_problems(fault, times=2)
    project.write(sums(2)).run("record")
    assert project.column("api_retries") == [0, 0]


def counting(*tokens, reply="5"):
    turns = [[ADD]] * (len(tokens) - 1) + [[say(reply)]]
    return script(*(Turn(items, {"usage": usage(sent, 20, 0, 0)}) for items, sent in zip(turns, tokens, strict=True)))


@pytest.mark.parametrize(
    ("words", "tokens", "is_cut"),
    [
        (3000, [4096], True),
        (3000, [4096, 700], True),
        (1800, [2050], False),
        (3000, [2050], True),
        (5000, [3000], True),
        (3000, [4000, 4070, 900], True),
        (5000, [6144, 6144], True),
        (5000, [6000, 6100, 900], True),
        (5000, [6144], False),
        (0, [3000, 3000], False),
        (0, [512, 512], True),
        (0, [512], False),
        (3000, [4096, 4170], False),
        (3000, [4000, 4070], False),
        (3000, [4500, 100], False),
        (3000, [100, 100], False),
    ],
)
def test_a_prompt_that_was_silently_cut_is_found_from_the_usage(project, server, words, tokens, is_cut):
    server.model = counting(*tokens)
    project.write([{"id": "p", "question": "Sum " * words + "What is 2 + 2?", "answer": 4}])
    assert ("silently cut the prompt" in project.run("record")) == is_cut
    (row,) = project.rows()
    assert (row["outcome"] == "truncated", row["cause"] == "cut_off") == (is_cut, is_cut)


def test_a_right_answer_to_a_cut_prompt_stays_right(project, server):
    server.model = counting(4096, reply="4")
    output = project.write([{"id": "p", "question": "Sum " * 3000 + "2 + 2?", "answer": 4}]).run("record")
    assert ("silently cut the prompt" in output, project.column("correct")) == (True, [True])


@pytest.mark.parametrize(
    ("lengths", "alike"),
    [
        ({"low": 400, "high": 400}, "`low` and `high`"),
        ({"none": 30, "medium": 400, "high": 400}, "`medium` and `high`"),
        ({"low": 400, "high": 640}, None),
    ],
)
def test_efforts_that_write_the_same_amount_seem_to_be_ignored(project, lengths, alike):
    rng = random.Random(1)
    sizes = [rng.lognormvariate(0, 0.6) for _ in range(60)]
    variants = {
        ("p", "m", effort): [
            {"correct": rng.random() < 0.8, "output_tokens": round(length * size * rng.lognormvariate(0, 0.3))}
            for size in sizes
        ]
        for effort, length in lengths.items()
    }
    output = project.run("report", project.imported("run", variants))
    assert ("seems to ignore the effort" in output) == bool(alike)
    if alike:
        assert f"tokens: {alike}." in output
        assert "would settle" not in output
