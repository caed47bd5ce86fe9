"""What --until-decided saves and risks, on real models' results. It needs the public data."""

import random
import sys
from itertools import combinations, permutations
from statistics import fmean

from tabulate import tabulate

from harness.names import VariantKey
from harness.stats.compare import Verdict, compare
from harness.stats.pairing import Pairing
from harness.stats.selection import choose, contest_of
from tests.benchmarks.marks import ONLY, models_marks, real_marks, run_of, stopped_early

PROBLEMS = 1000


def comparison_of(run):
    return compare(run.baseline.side, run.side, Pairing(), 0.02, {}).comparisons[0]


def two_samples(rng, prompts, fall=0.0):
    """Two samples of one prompt. For a fall, right answers of the second are made wrong at random."""
    problems = prompts[rng.choice(sorted(prompts))]
    first, second = rng.sample(range(10), 2)
    accuracy = fmean(fmean(marks) for marks in problems.values())
    before = {name: [marks[first]] for name, marks in problems.items()}
    after = {name: [marks[second] and rng.random() >= fall / accuracy] for name, marks in problems.items()}
    return run_of({ONLY: after}, run_of({ONLY: before}))


def least_fall(rng, prompts, trials):
    """In quarter points, the least that a whole run finds four times in five."""
    low, high = 8, 40
    while high - low > 1:
        middle = (low + high) // 2
        verdicts = [comparison_of(two_samples(rng, prompts, middle / 400)).verdict for _ in range(trials)]
        low, high = (low, middle) if verdicts.count(Verdict.REGRESSED) >= 0.8 * trials else (middle, high)
    return high / 400


def against_baseline(rng, wholes):
    """Each of `wholes` comes with its true change."""
    rows = []
    for whole, truth in wholes:
        run, calls = stopped_early(whole, rng.random())
        pair = comparison_of(run)
        regressed = [each.verdict is Verdict.REGRESSED for each in (pair, comparison_of(whole))]
        rows.append([calls, *regressed, pair.low <= truth <= pair.high])
    return [f"{fmean(column):.1%}" for column in zip(*rows, strict=True)]


def model_against_model(rng, trials):
    """Problems are drawn with replacement, so that the true change is that on all of them."""
    sets = [models_marks(f"zeroeval_{name}_per_problem.csv") for name in ("gsm", "math_l5")]
    pairs = [pair for models in sets for pair in permutations(models.values(), 2)]
    for _ in range(trials):
        old, new = rng.choice(pairs)
        drawn = rng.choices(sorted(old), k=PROBLEMS)
        before, after = ({str(n): side[name] for n, name in enumerate(drawn)} for side in (old, new))
        yield run_of({ONLY: after}, run_of({ONLY: before})), fmean(new[name][0] - old[name][0] for name in old)


def race(rng, draw, margin, trials):
    """The calls; how often the choice is the whole run's or more accurate; how often any variant is called worse."""
    rows = []
    for _ in range(trials):
        whole = run_of(draw(), gate={"margin": margin})
        run, calls = stopped_early(whole, rng.random())
        contests = [contest_of(each.groups, margin, {}) for each in (run, whole)]
        early, full = (choose(each.groups, contest, {}) for each, contest in zip((run, whole), contests, strict=True))
        accuracies = [contests[1].figures[choice.variant].accuracy for choice in (early, full)]
        worse = [any(map(contest.is_worse, whole.groups)) for contest in contests]
        rows.append([calls, accuracies[0] >= accuracies[1], *worse])
    return [f"{fmean(column):.1%}" for column in zip(*rows, strict=True)]


def one_of_three_is_worse(prompts):
    """In whole runs, over every three samples of each prompt."""
    found = []
    for problems in prompts.values():
        groups = run_of(
            {VariantKey("p", "m", str(s)): {n: [m[s]] for n, m in problems.items()} for s in range(10)}
        ).groups
        for three in combinations(groups, 3):
            contest = contest_of({variant: groups[variant] for variant in three}, 0.02, {})
            found.append(any(map(contest.is_worse, three)))
    return fmean(found)


def main(trials=300, seed=2):
    rng, prompts = random.Random(seed), real_marks("prompts_gpt35.csv", "prompt")
    efforts = real_marks("efforts_o3_mini.csv", "effort")
    least = least_fall(rng, prompts, trials)
    falls = {"no change": 0, f"a fall of {100 * least:g} points": least, "a fall of 25 points": 0.25}
    rows = [
        [name, *against_baseline(rng, ((two_samples(rng, prompts, fall), -fall) for _ in range(trials)))]
        for name, fall in falls.items()
    ]
    rows.append(["one model against another", *against_baseline(rng, model_against_model(rng, trials))])
    print(tabulate(rows, ["with a baseline", "calls", "regressed", "by the whole run", "interval covers"], "github"))

    def o3_mini():
        names = rng.sample(sorted(efforts["low"]), PROBLEMS)
        return {VariantKey("p", "m", e): {n: efforts[e][n] for n in names} for e in ("low", "medium", "high")}

    def three_samples():
        problems = prompts[rng.choice(sorted(prompts))]
        samples = rng.sample(range(10), 3)
        return {VariantKey("p", "m", str(s)): {name: [marks[s]] for name, marks in problems.items()} for s in samples}

    draws = {"o3-mini's three efforts": o3_mini, "three samples of one prompt": three_samples}
    rows = [[name, *race(rng, draw, 0.04, trials)] for name, draw in draws.items()]
    headers = ["a race, margin 4 points", "calls", "same choice or better", "one called worse", "by the whole run"]
    print(f"\n{tabulate(rows, headers, 'github')}")
    print(f"Of every three samples of one prompt, one is called worse: {one_of_three_is_worse(prompts):.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
