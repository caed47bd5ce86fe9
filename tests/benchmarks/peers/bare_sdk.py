import inspect
import json

from openai import OpenAI
from task import MODEL, PROBLEMS, PROMPT, TOOLS, ending

client, tools = OpenAI(), {tool.__name__: tool for tool in TOOLS}
schemas = [
    {
        "type": "function",
        "name": name,
        "description": tool.__doc__.splitlines()[0],
        "parameters": {
            "type": "object",
            "properties": {p: {"type": "number"} for p in inspect.signature(tool).parameters},
        },
    }
    for name, tool in tools.items()
]


def solve(question):
    items = [{"role": "user", "content": question}]
    while True:
        response = client.responses.create(model=MODEL, instructions=PROMPT, input=items, tools=schemas, store=False)
        items += [item.to_dict() for item in response.output]
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        for call in calls:
            output = json.dumps({"result": tools[call.name](**json.loads(call.arguments))})
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": output})


print(sum(solve(problem["question"]).endswith(ending(problem)) for problem in PROBLEMS))
