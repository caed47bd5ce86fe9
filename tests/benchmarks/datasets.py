"""Loading each dataset format at the usual size and at ten times that, and small files that unpack to gigabytes.

Each load is a process of its own, with 1 GB of address space. Run: python -m tests.benchmarks.datasets
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas
import pyarrow
import pyarrow.feather
import pyarrow.parquet
from tabulate import tabulate

SIZES = (10_000, 100_000)
WRITERS = {
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "xml": lambda frame, path: frame.to_xml(path, index=False, parser="etree"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "feather": lambda frame, path: frame.to_feather(path),
}
LOAD = """
import resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from harness import HarnessError, load_problems
try:
    outcome = f"{len(load_problems(sys.argv[1])):,} problems"
except HarnessError as error:
    outcome = str(error).removeprefix(sys.argv[1])[2:60]
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(outcome, f"{time.process_time():.1f}", int(peak) >> 10, sep="\\t")
"""


def problems(count):
    """About as long as GSM8K's."""
    story = "A shop sells boxes of pens, and each box holds the same number of them. " * 6
    numbers = range(count)
    return pandas.DataFrame(
        {
            "id": [f"p{n}" for n in numbers],
            "question": [f"{story}How many are in {n} boxes of 12?" for n in numbers],
            "answer": [12 * n for n in numbers],
            "solution": [f"{n} * 12" for n in numbers],
        }
    )


def repeating(folder):
    """Files that repeat a text of 3 MB, below the limit and past it."""

    def table(count):
        notes = pyarrow.chunked_array([pyarrow.array(["x" * 3_000_000], pyarrow.large_string())] * count)
        return pyarrow.table({"question": [f"{n}?" for n in range(count)], "answer": range(count), "notes": notes})

    ways = {
        "dictionary": {"dictionary_pagesize_limit": 2**24},
        "delta": {"use_dictionary": False, "column_encoding": {"notes": "DELTA_BYTE_ARRAY"}},
        "zstd": {"use_dictionary": False, "compression": "zstd"},
    }
    for count in (80, 400):
        for name, options in ways.items():
            pyarrow.parquet.write_table(table(count), path := folder / f"{name}-{count}.parquet", **options)
            yield path
        pyarrow.feather.write_feather(table(count), path := folder / f"zstd-{count}.feather", compression="zstd")
        yield path


def measure(path):
    done = subprocess.run([sys.executable, "-c", LOAD, path], capture_output=True, text=True, check=False)
    return [path.name, f"{path.stat().st_size / 2**20:.2f}", *(done.stdout or done.stderr[-200:]).strip().split("\t")]


def main():
    with tempfile.TemporaryDirectory() as name:
        rows = [measure(path) for path in repeating(Path(name))]
        for kind in sys.argv[1:] or WRITERS:
            for count in SIZES:
                WRITERS[kind](problems(count), path := Path(name) / f"{count}.{kind}")
                rows.append(measure(path))
    print(tabulate(rows, ["file", "MB", "outcome", "CPU s", "peak MB"]))


if __name__ == "__main__":
    main()
