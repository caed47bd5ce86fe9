"""A run: its results, and everything that follows from them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from harness.results import IDENTITY, Result, Row, VariantKey, place_of
from harness.stats.compare import DEFAULT_MARGIN, Pairing, compare
from harness.stats.effort import effort_advice
from harness.stats.gate import judge
from harness.stats.groups import ByProblem, group
from harness.stats.summary import summarise_variant, unscored_groups, warnings_of

if TYPE_CHECKING:
    import pandas

FORMAT_VERSION = 1


@dataclass
class Context:
    """What a run keeps of its suite, so that reports and comparisons need nothing else."""

    prompts: dict[str, str] = field(default_factory=dict)
    gate: dict[str, Any] = field(default_factory=dict)
    shard: list[int] | None = None
    warnings: list[str] = field(default_factory=list)


class Run:
    """Public are `to_frame()`, `results`, `summary` and `exit_code`."""

    def __init__(
        self, results: list[Result], context: Context, baseline: "Run | None" = None, pairing: Pairing | None = None
    ) -> None:
        self.entries = sorted(results, key=place_of)
        self.rows = [result.row for result in self.entries]
        self.context, self.baseline, self.pairing = context, baseline, pairing or Pairing()

    def __repr__(self) -> str:
        return f"<Run of {len(self.rows):,} episodes in {len(self.groups)} variants>"

    @property
    def results(self) -> list[Row]:
        """The lines of results.jsonl."""
        return [result.whole() for result in self.entries]

    def to_frame(self) -> "pandas.DataFrame":
        """One row for each episode. `correct` is a nullable boolean, so its mean leaves out the unscored."""
        import pandas

        return pandas.DataFrame(self.results or {name: [] for name in (*IDENTITY, "correct")}).astype(
            {"correct": "boolean"}
        )

    @cached_property
    def groups(self) -> dict[VariantKey, ByProblem]:
        return group(self.rows)

    @cached_property
    def own_columns(self) -> list[str]:
        """Columns from users' scorers, which follow the last of ours."""
        layouts = {tuple(row) for row in self.rows if next(reversed(row)) != "warnings" and "warnings" in row}
        return sorted({name for layout in layouts for name in layout[layout.index("warnings") + 1 :]})

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        gate = self.context.gate
        margin = DEFAULT_MARGIN if gate.get("margin") is None else gate["margin"]
        variants = [summarise_variant(variant, problems, self.own_columns) for variant, problems in self.groups.items()]
        comparison = None
        if self.baseline and self.rows:
            comparison = compare(self.baseline.groups, self.groups, self.pairing, margin)
            comparison["pairing"] = {"base": dict(self.pairing.base), "new": dict(self.pairing.new)}
            comparison["baseline_prompts"] = self.baseline.context.prompts
        # A shard is too small a sample to hold to the suite's limits: the merged run is.
        limits = {"strict": gate.get("strict")} if self.context.shard else gate
        return {
            "format_version": FORMAT_VERSION,
            "episodes": len(self.rows),
            "variants": variants,
            "effort_advice": effort_advice(self.groups, margin),
            "comparison": comparison,
            "gate": judge(variants, comparison, limits),
            "unscored": unscored_groups(self.rows),
            "warnings": self.context.warnings + warnings_of(self.rows, variants),
            "context": vars(self.context),
        }

    @property
    def exit_code(self) -> int:
        """As on the command line: 3 for unscored episodes, 2 for nothing to pair, 1 for a failed gate, else 0."""
        summary = self.summary
        if summary["unscored"] or (summary["comparison"] and summary["comparison"]["baseline_unscored"]):
            return 3
        if summary["comparison"] and summary["comparison"]["empty"]:
            return 2
        return 1 if any(verdict["failures"] for verdict in summary["gate"]) else 0
