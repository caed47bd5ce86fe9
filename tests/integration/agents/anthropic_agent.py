import json

from anthropic import Anthropic

client = Anthropic()
NUMBERS = {"type": "object", "properties": {"x": {"type": "integer"}, "y": {"type": "integer"}}}
TOOLS = [{"name": "add", "description": "Add two numbers.", "input_schema": NUMBERS}]


def run(send, question, model, prompt):
    messages = [{"role": "user", "content": question}]
    while True:
        reply = send(model=model, system=prompt, messages=messages, tools=TOOLS, max_tokens=1000)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return reply.content[-1].text
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": json.dumps(sum(call.input.values()))}
            for call in calls
        ]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def streamed(**request):
    with client.messages.stream(**request) as stream:
        return stream.get_final_message()


def solve(question, model, prompt):
    return run(client.messages.create, question, model, prompt)


def solve_streaming(question, model, prompt):
    return run(streamed, question, model, prompt)
