"""Importing what a suite names as "module:attribute"."""

import importlib
import sys
from functools import reduce
from pathlib import Path
from typing import Any


def resolve(reference: str, folder: Path) -> Any:
    """Modules beside the suite file come first."""
    module, _, attribute = reference.partition(":")
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return reduce(getattr, attribute.split("."), importlib.import_module(module))
