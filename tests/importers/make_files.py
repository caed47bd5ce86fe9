"""Writes the logs in `files/` with the real libraries, against the loopback server. No reply is a real model's.

Each library runs in a scratch environment of its own, from the project's root:

    python -m tests.importers.make_files inspect       # inspect-ai, openai
    python -m tests.importers.make_files otel          # opentelemetry-instrumentation-openai-v2, with util-genai<1
    python -m tests.importers.make_files otel-events   # the same, on the older conventions
    python -m tests.importers.make_files openllmetry   # opentelemetry-instrumentation-openai
    python -m tests.importers.make_files pydantic-ai   # pydantic-ai-slim[openai]

All but the first also need opentelemetry-sdk and opentelemetry-exporter-otlp-proto-common.
"""

import base64
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.server import Server, call, error, say

FILES = Path(__file__).parent / "files"
PROMPT = "Be exact, and use the tool for every product. " * 3  # long enough for Inspect to store it apart
PRODUCTS = {"What is 6 times 7?": (6, 7), "What is 9 times 9?": (9, 9), "What is 12 times 12?": (12, 12)}
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}


def model(chat):
    """`good` is always right. `bad` slips on 9 times 9. `down` fails on it, and never stops on 12 times 12."""
    if chat.request["model"] == "grader":
        return [say("GRADE: C")]
    a, b = next(pair for question, pair in PRODUCTS.items() if question in chat.question)
    name = chat.request["model"]
    if name == "down" and a == 9:
        return error(403, "This account is closed.")
    if not chat.results or (name == "down" and a == 12):
        return [call("multiply", a=a, b=8 if name == "bad" and a == 9 else b)]
    return [say(f"The answer is {chat.results[-1]}.")]


def with_inspect(url):
    from inspect_ai import Task, eval
    from inspect_ai.agent import react
    from inspect_ai.dataset import Sample
    from inspect_ai.log import EvalLog, read_eval_log, write_eval_log
    from inspect_ai.model import get_model
    from inspect_ai.scorer import choice, match, model_graded_qa
    from inspect_ai.solver import generate, multiple_choice, prompt_template, system_message, use_tools
    from inspect_ai.tool import tool

    @tool
    def multiply():
        async def execute(a: int, b: int):
            """Multiply two numbers.

            Args:
                a: The first.
                b: The second.
            """
            return a * b

        return execute

    def served(name):
        return get_model(f"openai/{name}", base_url=url, api_key="none", responses_api=False, memoize=False)

    def write(file, name, solver, scorer, samples=None, **options):
        samples = samples or [Sample(text, target=str(a * b), id=f"p{a}") for text, (a, b) in PRODUCTS.items()]
        task = Task(samples, solver=solver, scorer=scorer, name="products")
        with tempfile.TemporaryDirectory() as folder:
            kind = Path(file).suffix[1:]
            (made,) = eval(task, served(name), log_dir=folder, log_format=kind, display="none", **options)
            shutil.copy(made.location, FILES / file)
        log = read_eval_log(FILES / file)
        if any(sample.error for sample in log.samples):
            data = json.loads(log.model_dump_json(), object_hook=without_traceback)
            write_eval_log(EvalLog.model_validate(data), FILES / file)

    def without_traceback(data):
        """It holds the paths of the machine."""
        return data | dict.fromkeys(data.keys() & {"traceback", "traceback_ansi"}, "")

    def submits(chat):
        return [call("submit", answer=str(chat.results[-1]))] if chat.results else model(chat)

    os.chdir(tempfile.gettempdir())  # Inspect notes the git remote of the folder that it runs in
    steps = [system_message(PROMPT), prompt_template("Solve this: {prompt}"), use_tools(multiply()), generate()]
    write("inspect-good.eval", "good", steps, model_graded_qa(model=served("grader")), epochs=2)
    write("inspect-bad.json", "bad", steps, match(numeric=True))
    write("inspect-down.eval", "down", steps, match(numeric=True), fail_on_error=False, message_limit=8)
    SERVER.model = submits
    write("inspect-react.eval", "bad", react(tools=[multiply()]), match(numeric=True))
    SERVER.model = lambda chat: [say("ANSWER: B")]
    samples = [Sample(text, choices=["81", "42"], target="B" if a == 6 else "A") for text, (a, _) in PRODUCTS.items()]
    write("inspect-choices.eval", "bad", multiple_choice(), choice(), samples[:2])


def traced(file, instrument, ask):
    """Spans and events are kept in memory, and written as the Collector's file exporter writes them."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    def with_hex_ids(data):
        """OTLP JSON departs from Protobuf's own JSON here."""
        ids = data.keys() & {"traceId", "spanId", "parentSpanId"}
        return data | {name: base64.b64decode(data[name]).hex() for name in ids}

    spans, events = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracers, loggers = TracerProvider(), LoggerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    loggers.add_log_record_processor(SimpleLogRecordProcessor(events))
    instrument(tracer_provider=tracers, logger_provider=loggers)
    with (FILES / file).open("w") as out:
        for question in PRODUCTS:
            with tracers.get_tracer("app").start_as_current_span("request"):
                ask(question)
            for batch in (encode_spans(spans.get_finished_spans()), encode_logs(events.get_finished_logs())):
                if data := MessageToDict(batch, use_integers_for_enums=True):
                    print(json.dumps(json.loads(json.dumps(data), object_hook=with_hex_ids)), file=out)
            spans.clear()
            events.clear()


def with_the_sdk(question):
    import openai

    client = openai.OpenAI(base_url=SERVER.url, api_key="none")
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    tools = [{"type": "function", "function": {"name": "multiply", "parameters": SCHEMA}}]
    while True:
        message = client.chat.completions.create(model="bad", messages=messages, tools=tools).choices[0].message
        if not message.tool_calls:
            return
        messages.append(message.model_dump(exclude_none=True))
        for each in message.tool_calls:
            a, b = json.loads(each.function.arguments).values()
            messages.append({"role": "tool", "tool_call_id": each.id, "content": str(a * b)})


def with_otel(file, **variables):
    os.environ.update(variables)
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

    traced(file, OpenAIInstrumentor().instrument, with_the_sdk)


def with_openllmetry():
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    traced("openllmetry.jsonl", OpenAIInstrumentor().instrument, with_the_sdk)


def with_pydantic_ai():
    from pydantic_ai import Agent, InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    def multiply(a: int, b: int) -> int:
        return a * b

    served = OpenAIChatModel("bad", provider=OpenAIProvider(base_url=SERVER.url, api_key="none"))
    agent = Agent(served, instructions=PROMPT, tools=[multiply])

    def instrument(tracer_provider, logger_provider):
        Agent.instrument_all(InstrumentationSettings(tracer_provider=tracer_provider))

    traced("pydantic-ai.jsonl", instrument, agent.run_sync)


CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental", CAPTURE: "span_only"}
MAKERS = {
    "inspect": lambda: with_inspect(SERVER.url),
    "otel": lambda: with_otel("otel.jsonl", **LATEST),
    "otel-events": lambda: with_otel("otel-events.jsonl", **{CAPTURE: "true"}),
    "openllmetry": with_openllmetry,
    "pydantic-ai": with_pydantic_ai,
}

if __name__ == "__main__":
    with Server(model) as SERVER:
        MAKERS[sys.argv[1]]()
