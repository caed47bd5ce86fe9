"""A user's agent on Chat Completions, their tools, and their scorer."""

import datetime
import json
import os
import urllib.request

import harness

TOOLS = harness.MATH_TOOLS


def post(body):
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode())
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]


def solve(question, model, effort, prompt):
    messages = [
        {"role": "system", "content": f"{prompt} Today is {datetime.date.today()}."},
        {"role": "user", "content": question},
    ]
    while True:
        message = post({"model": model, "reasoning_effort": effort, "messages": messages, "user": str(os.getpid())})
        messages.append(message)
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": str(result)})


def brief(episode):
    return len(episode["reply"]) < 200 and episode["solution"] is not None
