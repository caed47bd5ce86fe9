from agents import Agent, Runner, function_tool, set_tracing_disabled

set_tracing_disabled(True)  # traces would go to OpenAI, round the harness


@function_tool
def add(x: int, y: int) -> int:
    """Add two numbers."""
    return x + y


async def solve(question, model, prompt):
    agent = Agent(name="solver", instructions=prompt, model=model, tools=[add])
    return (await Runner.run(agent, question)).final_output
