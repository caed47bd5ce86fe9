from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def add(x: int, y: int) -> int:
    """Add two numbers."""
    return x + y


def solve(question, model, prompt):
    agent = create_agent(ChatOpenAI(model=model), [add], system_prompt=prompt)
    return agent.invoke({"messages": [("user", question)]})["messages"][-1].text
