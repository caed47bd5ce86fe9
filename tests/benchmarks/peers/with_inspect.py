import functools
import os

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import CachePolicy, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import ToolDef
from task import FOLDER, MODEL, PROBLEMS, PROMPT, TOOLS, ending

os.environ["INSPECT_CACHE_DIR"] = f"{FOLDER}/cache"


def awaitable(tool):
    @functools.wraps(tool)
    async def execute(**arguments):
        return tool(**arguments)

    return ToolDef(execute, name=tool.__name__)


task = inspect_ai.Task(
    dataset=[Sample(input=problem["question"], target=ending(problem)) for problem in PROBLEMS],
    solver=[
        system_message(PROMPT),
        use_tools([awaitable(tool) for tool in TOOLS]),
        generate(cache=CachePolicy(expiry=None)),
    ],
    scorer=includes(),
)
model = get_model(f"openai/{MODEL}", responses_api=True)
(log,) = inspect_ai.eval(
    task, model=model, log_dir=f"{FOLDER}/logs", display="none", max_connections=8, reasoning_summary="none"
)
print(round(log.results.scores[0].metrics["accuracy"].value * log.results.completed_samples))
