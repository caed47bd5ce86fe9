"""Parquet and Arrow, as Hugging Face saves them: one file, or a folder of shards."""

import json
import math
from collections.abc import Iterator
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.datasets.formats.records import Record, check_count, check_size
from harness.errors import HarnessError

_ROWS_IN_A_BATCH = 1024


def read_arrow(path: Path) -> list[Record]:
    files = _shards(path) if path.is_dir() else [path]
    if not find_spec("pyarrow"):
        raise HarnessError(f"{path}: Parquet and Arrow need pyarrow. Run: pip install 'math-agent-harness[parquet]'")
    records: list[Record] = []
    size = 0
    for file in files:
        for batch in _batches(file):
            size += batch.nbytes
            check_size(path, size)
            check_count(path, len(records) + batch.num_rows)
            records += [Record(number, row) for number, row in enumerate(_rows(batch), len(records) + 1)]
    return records


def _shards(folder: Path) -> list[Path]:
    """Files such as `test-00000-of-00002.parquet`. Those named `cache-...` are Hugging Face's scratch work."""
    files = sorted(file for file in folder.iterdir() if file.suffix in (".arrow", ".parquet"))
    shards = [file for file in files if not file.name.startswith("cache-")]
    if not shards:
        raise HarnessError(
            f"{folder}: it is a folder with no .arrow or .parquet file. Name a file, or one split's folder."
        )
    splits = sorted({file.stem.rstrip("0123456789").removesuffix("-of-").rstrip("0123456789-") for file in shards})
    if len(splits) > 1:
        raise HarnessError(f"{folder}: it holds both `{splits[0]}` and `{splits[1]}`. Name one file.")
    return shards


def _batches(file: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with file.open("rb") as source:
            signature = source.read(6)
            source.seek(0)
            if signature.startswith(b"PAR1"):
                yield from pyarrow.parquet.ParquetFile(source).iter_batches(_ROWS_IN_A_BATCH, use_threads=False)
            elif signature == b"ARROW1":
                reader = pyarrow.ipc.open_file(source)
                yield from map(reader.get_batch, range(reader.num_record_batches))
            elif signature == b"versio":
                raise HarnessError(f"{file}: it is a Git LFS pointer, and not the data. Run: git lfs pull")
            else:
                yield from pyarrow.ipc.open_stream(source)
    except (pyarrow.ArrowException, OSError) as error:
        cause = getattr(error, "strerror", None) or f"not a readable Parquet or Arrow file ({error})"
        raise HarnessError(f"{file}: {cause}") from None


def _rows(batch: Any) -> Iterator[dict[str, Any]]:
    labels = _class_labels(batch.schema)
    names = batch.schema.names
    columns = [_cells(column, labels.get(name)) for name, column in zip(names, batch.columns, strict=True)]
    for cells in zip(*columns, strict=True):
        yield dict(zip(names, cells, strict=True))


def _cells(column: Any, labels: list[str] | None) -> list[Any]:
    import pyarrow

    if labels and pyarrow.types.is_integer(column.type):
        label_of = dict(enumerate(labels))
        return [label_of.get(number) for number in column.to_pylist()]
    if pyarrow.types.is_float32(column.type):  # widened as it is, 0.1 would be 0.10000000149
        column = column.cast(pyarrow.string()).cast(pyarrow.float64())
    return [_as_in_json(cell) for cell in column.to_pylist()]


def _class_labels(schema: Any) -> dict[str, list[str]]:
    """Hugging Face stores a column of labels as numbers, and the labels beside the schema."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: kind["names"] for name, kind in features.items() if isinstance(kind, dict) and "names" in kind}
    except (TypeError, KeyError, ValueError, AttributeError):
        return {}


def _as_in_json(value: Any) -> Any:
    if isinstance(value, dict):  # a struct has every field that any row has
        return {name: _as_in_json(member) for name, member in value.items() if member is not None}
    if isinstance(value, list):
        is_map = bool(value) and isinstance(value[0], tuple)
        return _as_in_json(dict(value)) if is_map else [_as_in_json(member) for member in value]
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if math.isnan(value):  # how pandas writes an empty cell
        return None
    return Decimal(repr(value)) if math.isfinite(value) else value
