from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI


def add(x: int, y: int) -> int:
    """Add two numbers."""
    return x + y


async def solve(question, model, prompt):
    return str(await FunctionAgent(tools=[add], llm=OpenAI(model=model), system_prompt=prompt).run(question))
