"""From a suite and the results of its episodes to a run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import __version__
from harness.errors import HarnessError, suggest
from harness.evaluation.baselines import beside
from harness.evaluation.regrading import Regrader
from harness.results import Result
from harness.runs.git import head_commit
from harness.scorers.overrides import overrides_of
from harness.stats.context import Context, Scope
from harness.stats.gate import SCORES_WITH_A_MEAN
from harness.stats.pairing import Pairing
from harness.stats.run import Run
from harness.suite.load import Suite
from harness.suite.plan import Plan, Selection


def context_of(suite: Suite, planned: Plan, selection: Selection) -> Context:
    filters_variants = len(planned.variants) < len(suite.variants)
    context = Context(
        prompts={variant.prompt: variant.prompt_text for variant in planned.variants},
        shard=list(selection.shard) if selection.shard else None,
        warnings=planned.warnings,
        scope=Scope(list(selection.datasets), list(selection.tags), planned.capped, filters_variants, selection.split),
        prompts_were_sent=suite.agent_has_the_prompt,
        own_settings=suite.own_settings(),
        harness_version=__version__,
    )
    return with_rules_of(suite, context)


def with_rules_of(suite: Suite, context: Context) -> Context:
    """How the suite grades and gates, and where it is."""
    return replace(
        context,
        gate=suite.settings.gate.model_dump(exclude_defaults=True),
        grader=suite.settings.grader,
        overrides={digest: override.correct for digest, override in overrides_of(suite).items()},
        suite=None if suite.path.resolve() == Path("harness.toml").resolve() else suite.path.as_posix(),
        commit=head_commit(suite.folder),
    )


def run_of(
    results: Sequence[Result], context: Context, baseline: Run | None, pairing: Pairing, regrader: Regrader
) -> Run:
    context = replace(context, recorded_at=max(filter(None, (each.recorded_at for each in results)), default=None))
    if context.prompts_were_sent:
        context = replace(context, prompts=_sent_prompts(results))
    if baseline is None:
        return Run(results, context)
    return beside(results, context, baseline, pairing, regrader)


def _sent_prompts(results: Sequence[Result]) -> dict[str, str]:
    """Where the text differs from problem to problem, the commonest stands for all."""
    texts: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        if result.sent_prompt is not None:
            texts[result.prompt][result.sent_prompt] += 1
    return {name: max(sorted(counts), key=counts.__getitem__) for name, counts in texts.items()}


def check_score_names(suite: Suite, run: Run | None = None) -> None:
    """A scorer may return any names, so a suite that has one is checked only once its `run` shows them."""
    if suite.settings.scorers and not (run and _shows_every_score(run)):
        return
    known = [*SCORES_WITH_A_MEAN, *(run.own_columns if run else [])]
    for name in suite.settings.gate.min_means:
        if name not in known:
            raise HarnessError(f"{suite.path}: `min_means` names no score `{name}`. {suggest(name, known)}")


def _shows_every_score(run: Run) -> bool:
    is_whole = not run.context.shard and not run.summary.unscored
    return is_whole and not run.summary.scorer_failures
