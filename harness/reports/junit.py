"""junit.xml. A wrong answer is a score and no failure: what fails is an unscored episode, or the gate."""

from collections.abc import Iterator
from html import escape

from harness.reports.wording import name_of, printable
from harness.results import variant_name
from harness.stats.run import Run


def render(run: Run) -> Iterator[str]:
    summary = run.summary
    empty = summary["comparison"]["empty"] if summary["comparison"] else []
    gates = {
        name_of(entry): entry["failures"] + ["nothing to pair with the baseline"] * (name_of(entry) in empty)
        for entry in summary["gate"]
    }
    errors = sum(variant["unscored"] for variant in summary["variants"])
    yield '<?xml version="1.0" encoding="utf-8"?>\n'
    yield _opening("testsuites", "harness", len(run.rows) + len(gates), errors, sum(map(bool, gates.values())))
    for (key, problems), variant in zip(run.groups.items(), summary["variants"], strict=True):
        failures, name = gates.get(variant_name(key)), _text(variant_name(key))
        tests = variant["episodes"] + (failures is not None)
        yield _opening("testsuite", name, tests, variant["unscored"], int(bool(failures)))
        for (dataset, problem), rows in problems.items():
            for row in rows:
                case = f'<testcase classname="{name}" name="{_text(f"{dataset}/{problem}")} #{row["repeat"]}"'
                if row["correct"] is None:
                    message = _text(f"{row['outcome']}: {row.get('fault') or 'not scored'}")
                    yield f'{case}><error message="{message}">{_text(row.get("error") or "")}</error></testcase>\n'
                else:
                    yield f"{case}/>\n"
        if failures is not None:
            message = _text("; ".join(failures))
            failure = f'<failure message="{message}">{message}</failure>' if failures else ""
            yield f'<testcase classname="{name}" name="gate">{failure}</testcase>\n'
        yield "</testsuite>\n"
    yield "</testsuites>\n"


def _opening(tag: str, name: str, tests: int, errors: int, failures: int) -> str:
    return f'<{tag} name="{name}" tests="{tests}" errors="{errors}" failures="{failures}">\n'


def _text(text: str) -> str:
    return escape(printable(text))
