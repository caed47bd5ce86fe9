"""What speaks for and against a possible answer, and which of them wins.

Every value that a reply may mean as its answer is a candidate. Its score is the sum of the weights
of its evidence. The highest score wins, and those close behind it are the reply's other readings.
"""

from dataclasses import dataclass, field

from harness.scorers.answer.verdict import Answer


@dataclass(frozen=True, slots=True, eq=False)
class Evidence:
    weight: int
    meaning: str


# How the reply presents it.
LEADS = Evidence(24, "stands first, with only its explanation after it")
STANDS_APART = Evidence(4, "is in a first sentence that is set apart, and the working does not use it")
NAMES_CHOICE = Evidence(30, "is a choice that is called correct")
MENTIONS_CHOICE = Evidence(10, "is the only choice that its sentence names")

# Its sentence.
EARLIER = Evidence(-8, "is not in the last sentence that has a value")
EARLIER_STILL = Evidence(-1, "is one more sentence back")
A_STEP = Evidence(-6, "goes into a later calculation, or is rounded later")
CONCLUSION = Evidence(3, "is in a sentence that starts with 'Therefore'")
ASIDE = Evidence(-14, "is in a check, a note or a pleasantry")
COUNTERFACTUAL = Evidence(-12, "is what would be in another case, and was not worked out")
SUPPOSED = Evidence(-16, "is in an example of what would be, after the reply has declined")
BESIDE_THE_ROOTS = Evidence(-12, "is no root, where roots are asked for")

# Its place in the sentence.
BOLD = Evidence(9, "is in bold")
COMPUTED = Evidence(6, "is the result of a calculation")
ANNOUNCED = Evidence(5, "follows 'is', 'gives' or 'a total of'")
COUNTED = Evidence(6, "follows 'there are', where a count is asked for")
LAST = Evidence(2, "is the last value of its sentence")
RESTATED = Evidence(3, "repeats the result of the last calculation")
LABEL = Evidence(-9, "is in a heading, or before a colon")
BRACKETED = Evidence(-7, "is in brackets")
OPERAND = Evidence(-9, "goes into a calculation")
SIDE_CLAUSE = Evidence(-6, "is in a clause with 'because', 'when' or the like")
CIRCUMSTANCE = Evidence(-4, "follows 'in', 'for' or the like, or describes a noun, as in '8-hour day'")

# What it is.
SPELLED = Evidence(-3, "is written in words")
ORDINAL = Evidence(-8, "is an ordinal, where no rank is asked for")
PLACING = Evidence(4, "is a place that ends its sentence, as in 'finishes in 6th place'")
UNFINISHED = Evidence(-4, "is arithmetic that is not worked out")
SYMBOLIC = Evidence(-4, "is a formula and no number")
NOT_A_NUMBER = Evidence(-7, "is a formula, a list or a word, where one number is asked for")
WORD = Evidence(-8, "is a word and no value")
CLAIM = Evidence(12, "says that there is no answer")
GAP = Evidence(6, "says that something is missing")
CONCEDED = Evidence(-12, "says that there is no answer, and goes on with 'but' to give one")
POLAR = Evidence(16, "is a yes or a no")
IMPLIED = Evidence(8, "affirms or denies the question in the question's words")

# How it fits the question.
GIVEN = Evidence(-4, "is in the question")
QUOTED = Evidence(-5, "is in the question, beside the same word")
ASKED_UNIT = Evidence(4, "has the unit that is asked for")
CONVERTED = Evidence(5, "puts the value before it into the unit that is asked for")
ASKED_UNKNOWN = Evidence(6, "is the value of the unknown that is asked for")
OTHER_UNKNOWN = Evidence(-4, "is the value of an unknown that is not asked for")
ASKED_TOPIC = Evidence(3, "follows the words of what is asked")
ASKED_LABEL = Evidence(12, "is in the row of a table or list whose label fits the question best")
ASKED_KIND = Evidence(16, "is a word, a rank or a yes or no, where that is asked for")

NO_RESULT = frozenset([A_STEP, GIVEN, OPERAND, ASIDE, WORD])

# With a score this high, the reply's earlier sentences are not read.
CONVINCING = 8


@dataclass(slots=True)
class Candidate:
    answer: Answer
    evidence: list[Evidence] = field(default_factory=list)

    @property
    def score(self) -> int:
        return sum([evidence.weight for evidence in self.evidence])


def rank(candidates: list[Candidate]) -> list[Candidate]:
    """The best first. Candidates are listed from the reply's end, so the later of two equals wins."""
    if len(candidates) < 2:
        return candidates
    return sorted(candidates, key=lambda candidate: -candidate.score)
