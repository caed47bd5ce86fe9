import vcr
from pydantic_ai import Agent
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains
from task import FOLDER, MODE, MODEL, PROBLEMS, PROMPT, TOOLS, ending

agent = Agent(f"openai-responses:{MODEL}", instructions=PROMPT, tools=TOOLS)
recorder = vcr.VCR(record_mode="once" if MODE == "record" else "none", match_on=["method", "path", "body"])


async def solve(problem):
    with recorder.use_cassette(f"{FOLDER}/{problem['id']}.yaml"):
        return (await agent.run(problem["question"])).output


cases = [Case(name=problem["id"], inputs=problem, evaluators=[Contains(ending(problem))]) for problem in PROBLEMS]
# One case at a time, since vcrpy patches the whole process.
report = Dataset(name="quadratics", cases=cases).evaluate_sync(solve, max_concurrency=1, progress=False)
print(sum(all(check.value for check in case.assertions.values()) for case in report.cases))
