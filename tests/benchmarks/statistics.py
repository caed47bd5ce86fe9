"""False alarms, coverage and power of the intervals and the gate, in a seeded simulation."""

import numpy
from tabulate import tabulate

from harness.stats.intervals import ALPHA, Paired, accuracy_interval

SIZES = [(problems, repeats) for problems in (20, 100, 500) for repeats in (1, 5)]
# A problem's chance of being solved follows Beta(a, b): most are easy, some hopeless, some in between.
POPULATIONS = {"80%": (1.2, 0.3), "50%": (0.5, 0.5), "97%": (3.2, 0.1)}


def draw(rng, problems, repeats, population, drop=0):
    """Shares of correct repeats before and after a change that lowers accuracy by `drop`, evenly over problems."""
    a, b = population
    chances = rng.beta(a, b, problems)
    return [rng.binomial(repeats, chances * kept) / repeats for kept in (1, 1 - drop * (a + b) / a)]


def paired(rng, problems, repeats, population, drop=0, comparisons=1):
    before, after = draw(rng, problems, repeats, population, drop)
    return Paired((after - before).round(12).tolist(), comparisons)


def false_alarms(rng, problems, repeats, population, variants, trials):
    """How often any variant is called regressed or improved where nothing changed."""

    def alarmed():
        # The interval leaves out zero exactly where the p-value is below ALPHA, which is far quicker to find.
        return any(paired(rng, problems, repeats, population, 0, variants).p_value() < ALPHA for _ in range(variants))

    return sum(alarmed() for _ in range(trials)) / trials


def accuracy_coverage(rng, problems, repeats, population, trials):
    truth = population[0] / sum(population)
    intervals = (
        accuracy_interval(draw(rng, problems, repeats, population)[0].tolist(), problems * repeats)
        for _ in range(trials)
    )
    return sum(low <= truth <= high for _, low, high in intervals) / trials


def difference_coverage(rng, problems, repeats, population, trials, drop=0.05):
    found = (paired(rng, problems, repeats, population, drop).difference() for _ in range(trials))
    return sum(each.low <= -drop <= each.high for each in found) / trials


def detectable_drop(rng, problems, repeats, population, trials):
    """The least drop, in half points, that is called a regression four times in five."""
    low, high = 0, 150
    while high - low > 1:
        middle = (low + high) // 2
        caught = sum(paired(rng, problems, repeats, population, middle / 200).p_value() < ALPHA for _ in range(trials))
        low, high = (low, middle) if caught >= 0.8 * trials else (middle, high)
    return high / 2


if __name__ == "__main__":
    # At 10,000 trials a rate near 5% has a standard error of 0.2 points.
    rng, trials, rows = numpy.random.default_rng(1), 10_000, []
    for size in SIZES:
        alarms = [
            max(false_alarms(rng, *size, p, variants, trials) for p in POPULATIONS.values()) for variants in (1, 6)
        ]
        cover = [
            min(kind(rng, *size, p, trials) for p in POPULATIONS.values())
            for kind in (accuracy_coverage, difference_coverage)
        ]
        rows.append(
            [
                *size,
                *(f"{rate:.1%}" for rate in alarms + cover),
                detectable_drop(rng, *size, POPULATIONS["80%"], trials),
            ]
        )
    headers = [
        "problems",
        "repeats",
        "false alarms",
        "with six variants",
        "accuracy coverage",
        "difference coverage",
        "drop detected",
    ]
    print(f"The worst of {len(POPULATIONS)} populations, {trials:,} trials each. Drops are in points, from 80%.\n")
    print(tabulate(rows, headers, "github"))
