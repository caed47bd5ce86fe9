"""How often `harness improve` claims a gain that is not there, and proves one that is.

python -m tests.benchmarks.improve [SEARCHES]
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from tabulate import tabulate

from harness.improve.search import Status
from tests.improve.simulated import MODELS_INSTRUCTION, REMEDY, World

ONLY_THE_MODEL = {"instruction": MODELS_INSTRUCTION, "hidden": True}
WORLDS = {
    "every prompt is equally good": {"insight": 0},
    "a remedy is worth 20 points": {"instruction": REMEDY},
    "the same, beside a useless model": {"instruction": REMEDY, "insight": 0},
    "the model writes it 1 time in 2": {**ONLY_THE_MODEL, "insight": 1 / 2},
    "the model writes it 1 time in 4": {**ONLY_THE_MODEL, "insight": 1 / 4},
}


def row(name: str, world: dict, searches: int) -> list:
    with tempfile.TemporaryDirectory() as folder:
        found = [World(seed, **world).search(Path(folder, str(seed))) for seed in range(searches)]
    kept = [
        [each.accuracy for each in search.tries if each.status in (Status.PRESENT, Status.KEPT)] for search in found
    ]
    return [
        name,
        f"{fmean(each.verdict == 'improved' for each in found):.1%}",
        f"{100 * fmean(each.holdout.after - each.holdout.before for each in found):+.1f}",
        f"{100 * fmean(each[-1] - each[0] for each in kept):+.1f}",
        f"{fmean(len(each.tries) - 1 for each in found):.1f}",
        max(each.episodes for each in found),
    ]


if __name__ == "__main__":
    searches = int(sys.argv[1]) if sys.argv[1:] else 200
    rows = [row(name, world, searches) for name, world in WORLDS.items()]
    headers = ["", "improved", "reported gain", "gain on tuning problems", "candidates", "most episodes"]
    print(tabulate(rows, headers, disable_numparse=True))
    print(f"{searches} searches a row, {time.process_time():.0f} s of CPU")
