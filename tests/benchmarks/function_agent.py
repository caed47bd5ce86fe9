"""A user's agent on the plain SDK, for the speed benchmark."""

from openai import OpenAI

import harness

agent = harness.Agent("mine", tools=harness.MATH_TOOLS, reasoning_effort=None, client=OpenAI())


def solve(question, model):
    agent.model = model
    return agent.run(question)[1]
