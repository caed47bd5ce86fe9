"""A user's agent on the Responses API."""

import json

from openai import OpenAI

import harness

SCHEMAS = [{"type": "function", "name": name, "parameters": {"type": "object"}} for name in harness.MATH_TOOLS]


class MyAgent:
    def __init__(self):
        self.client = OpenAI()
        self.model = "simulated"
        self.reasoning_effort = "high"
        self.system_prompt = "Use the tools for every calculation."

    def run(self, messages):
        while True:
            response = self.client.responses.create(
                model=self.model,
                reasoning={"effort": self.reasoning_effort},
                instructions=self.system_prompt,
                input=messages,
                tools=SCHEMAS,
            )
            messages = messages + response.output
            calls = [item for item in response.output if item.type == "function_call"]
            if not calls:
                return messages, response.output_text
            for call in calls:
                result = harness.MATH_TOOLS[call.name](**json.loads(call.arguments))
                messages.append({"type": "function_call_output", "call_id": call.call_id, "output": str(result)})


agent = MyAgent()
