"""Imports point one way."""

import re
from graphlib import TopologicalSorter

from tests.shared import ROOT


def test_no_two_packages_depend_on_each_other():
    uses = {}
    for package in (ROOT / "harness").glob("*/__init__.py"):
        source = "".join(file.read_text(encoding="utf-8") for file in package.parent.rglob("*.py"))
        uses[package.parent.name] = set(re.findall(r"from harness\.(\w+)", source)) - {package.parent.name}
    order = list(TopologicalSorter(uses).static_order())  # raises CycleError, which names the packages
    assert order.index("stats") < order.index("reports") < order.index("evaluation") < order.index("cli")
