"""Made-up logs, as vcrpy would keep an agent's traffic. Nothing in them comes from a real model."""

import itertools
import json
from pathlib import Path

import yaml

from tests.server import call, say, stream_of, usage

FILES = Path(__file__).parent / "importers" / "files"
_ids = itertools.count(1)


def interaction(path, request, response, status=200, method="POST", headers=None):
    return {
        "request": {
            "method": method,
            "uri": f"http://127.0.0.1:1/v1{path}",
            "headers": headers or {},
            "body": None if request is None else json.dumps(request),
        },
        "response": {
            "status": {"code": status, "message": ""},
            "headers": {},
            "body": {"string": response if isinstance(response, str | bytes) else json.dumps(response)},
        },
    }


class Talk:
    """One agent's history. Each method makes one model call, and returns its interaction."""

    def __init__(self, question, api="responses", prompt="Be exact.", stream=False, **fields):
        self.api, self.stream, self.fields = api, stream, {"model": "m", **fields}
        self.history = [{"role": "system", "content": prompt}]
        self.ask(question)

    def ask(self, question):
        self.history.append({"role": "user", "content": question})
        return self

    def replies(self, text):
        made = self._exchange([say(text)], {"content": text})
        self.history.append({"role": "assistant", "content": text})
        return made

    def multiplies(self, a, b, call_id=None, result=None):
        call_id = call_id or f"call_{next(_ids)}"
        item = {**call("multiply_numbers", a=a, b=b), "call_id": call_id}
        function = {"name": item["name"], "arguments": item["arguments"]}
        message = {"tool_calls": [{"index": 0, "id": call_id, "type": "function", "function": function}]}
        made = self._exchange([item], message)
        output = json.dumps(result or a * b)
        if self.api == "chat":
            self.history += [
                {"role": "assistant", **message},
                {"role": "tool", "tool_call_id": call_id, "content": output},
            ]
        else:
            self.history += [item, {"type": "function_call_output", "call_id": call_id, "output": output}]
        return made

    def fails(self, status=429, message="Slow down."):
        return self.gets({"error": {"message": message}}, status)

    def gets(self, response, status=200):
        path, field = ("/chat/completions", "messages") if self.api == "chat" else ("/responses", "input")
        return interaction(path, {**self.fields, field: self.history}, response, status)

    def _exchange(self, output, message):
        body = {"id": f"resp_{next(_ids)}", "model": "m-2026-01-01"}
        if self.api == "chat":
            reason = "tool_calls" if "tool_calls" in message else "stop"
            body["choices"] = [{"message": {"role": "assistant", **message}, "finish_reason": reason}]
            body["usage"] = {"prompt_tokens": 100, "completion_tokens": 20}
        else:
            body |= {"status": "completed", "output": output, "usage": usage(100, 20, 0, 0)}
        self.response_id = body["id"]
        return self.gets(stream_of(body) if self.stream else body)


def solves(question, a, b, **options):
    talk = Talk(question, **options)
    return [talk.multiplies(a, b), talk.replies(f"The answer is {a * b}.")]


def write_log(project, interactions, name="logs/a.json"):
    dump = json.dumps if name.endswith(".json") else yaml.safe_dump
    return project.file(name, dump({"version": 1, "interactions": interactions}))


def write_lines(project, records, name="log.jsonl"):
    return project.file(name, "".join(json.dumps(record) + "\n" for record in records))


def spoiled(value, rng, deeper=0.85):
    """JSON data, with one value somewhere in it replaced."""
    if isinstance(value, dict | list) and value and rng.random() < deeper:
        place = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value = value.copy()
        value[place] = spoiled(value[place], rng, deeper)
        return value
    return rng.choice([None, 1, "x", [], {}, [1], {"a": None}, True])


def score(project, *options, code=0):
    return project.run("score", "logs", "--dataset", "data.jsonl", *options, code=code)


def lines(project, *names):
    return [tuple(row[name] for name in names) for row in project.rows()]
