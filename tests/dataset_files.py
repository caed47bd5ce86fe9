"""Writing datasets for tests, and reading them back."""

import csv
import io
import json

from harness import load_problems


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def load(project, *records, **columns):
    return load_problems(project.file("d.jsonl", lines(*records)), columns)


def warnings(project, *records):
    project.file("d.jsonl", lines(*records))
    return project.raw("problems", "d.jsonl").stderr


def assert_prints_what_loads_again(project, path):
    project.file("again.jsonl", project.raw("problems", path).stdout)
    assert load_problems("again.jsonl") == load_problems(path)
