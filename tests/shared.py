"""Public data that is not part of the project. docs/measurements.md says where it comes from."""

import gzip
import json
import os
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("HARNESS_TEST_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is absent: set HARNESS_TEST_DATA")


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").split("\n") if line]


def real_exchanges(api):
    for path in sorted((DATA / "traffic").glob("*/*.yaml")):
        for interaction in yaml.load(path.read_text(), yaml.CSafeLoader)["interactions"]:
            request, response = interaction["request"], interaction["response"]
            body = (
                json.dumps(response["parsed_body"])
                if "parsed_body" in response
                else response.get("content") or response["body"]["string"]
            )
            text = (
                body if isinstance(body, str) else (gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body).decode()
            )
            if request["uri"].endswith(api):
                yield path.stem, response.get("status_code") or response["status"]["code"], text
