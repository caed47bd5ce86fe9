"""How often the intervals hold the truth, in a seeded simulation."""

import numpy
from tabulate import tabulate

from harness.stats.intervals import ALPHA, PLAIN, Paired, accuracy_interval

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
    return Paired((after - before).round(12).reshape(-1, 1).tolist(), PLAIN.shared_by(comparisons))


def false_alarms(rng, problems, repeats, population, variants, trials):
    """How often any variant is called regressed or improved where nothing changed."""

    def alarmed():
        # The interval leaves out zero exactly where the p-value is below ALPHA, which is far quicker to find.
        return any(paired(rng, problems, repeats, population, 0, variants).p_value() < ALPHA for _ in range(variants))

    return sum(alarmed() for _ in range(trials)) / trials


def accuracy_coverage(rng, problems, repeats, population, trials):
    truth = population[0] / sum(population)
    intervals = (
        accuracy_interval(draw(rng, problems, repeats, population)[0].reshape(-1, 1).tolist(), problems * repeats)
        for _ in range(trials)
    )
    return sum(low <= truth <= high for _, low, high in intervals) / trials


def group_coverage(rng, sizes, population, trials):
    """Of accuracy, and of a fall that takes a tenth of the groups whole. Each group has a chance of its own."""
    truth, covered = population[0] / sum(population), [0, 0]
    for _ in range(trials):
        chances = rng.beta(*population, len(sizes))
        before = [rng.binomial(1, chance, size) for chance, size in zip(chances, sizes, strict=True)]
        after = [
            rng.binomial(1, chance * (rng.random() > 0.1), size) for chance, size in zip(chances, sizes, strict=True)
        ]
        _, low, high = accuracy_interval([marks.tolist() for marks in before], sum(sizes))
        change = Paired([(new - old).tolist() for old, new in zip(before, after, strict=True)]).difference()
        covered[0] += low <= truth <= high
        covered[1] += change.low <= -0.1 * truth <= change.high
    return [times / trials for times in covered]


def difference_coverage(rng, problems, repeats, population, trials, drop=0.05):
    found = (paired(rng, problems, repeats, population, drop).difference() for _ in range(trials))
    return sum(each.low <= -drop <= each.high for each in found) / trials


if __name__ == "__main__":
    # At 2,000 trials a rate near 95% has a standard error of 0.5 points.
    rng, trials, rows = numpy.random.default_rng(1), 2000, []
    for size in SIZES:
        rows.append([*size, f"{min(accuracy_coverage(rng, *size, p, trials) for p in POPULATIONS.values()):.1%}"])
    print(f"The worst of {len(POPULATIONS)} populations, {trials:,} trials each.\n")
    print(tabulate(rows, ["problems", "repeats", "coverage of accuracy"], "github"))
    for name, sizes in (("Ten groups of ten", [10] * 10), ("Ten groups of 1 to 50", [1, 1, 2, 3, 4, 6, 8, 10, 15, 50])):
        rates = [group_coverage(rng, sizes, p, 500) for p in (*POPULATIONS.values(), (0.05, 0.05), (20, 10))]
        accuracy, difference = map(min, zip(*rates, strict=True))
        print(f"{name}: coverage at least {accuracy:.1%} for accuracy and {difference:.1%} for a difference")
