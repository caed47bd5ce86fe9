"""The words and marks by which a reader tells an answer from the working around it."""

import re


def _any(*patterns: str, flags: int = re.I) -> re.Pattern[str]:
    return re.compile("|".join(patterns), flags)


# Matched against lower-cased text, which is several times faster than ignoring case.
MARKER = _any(
    r"(?:answer|antwort)[ *_\"]*(?::|=|\n|(?:to [^.:\n]{0,60} )?(?:is|ist|lautet|would be|should be)\b:?)",
    r"####(?= *-?[\d$])",
    r'<answer>|"result" ?:',
    flags=0,
)
MARKER_WORDS = ("answer", "antwort", "####", '"result"')  # looked for first, since most replies have none
FILLER = re.compile(
    r"(?:[\s*_:#>`\"'(~≈=$•]|\\[\[(]|\\text\{|\b(?:about|approximately|exactly|therefore|indeed|thus|either)\b,?)*",
    re.I,
)
CORRECTION = re.compile(
    r"(?:[.!?,\n]|--?)[\s*]{0,20}+(?:but |oh,? |hmm,? )?"
    r"(?:(?:actually|wait|correction|sorry|oops|no)[,:.!*]|I meant?\b|I made a (?:mistake|slip))",
    re.I,
)
LEADING_VALUE = re.compile(r"\s*\*\*[^a-zA-Z*\n]*\d[^a-zA-Z*\n]*\*\*\.?[ \t]*\n")
_EXPLAINS = r"(?:here(?:'s| is) (?:how|why|the)|explanation|steps?\b|working|breakdown|calculation)"
# A result in bold, and then a list of the steps that led to it.
RESULT_THEN_STEPS = re.compile(
    r"\s*+([^\n*]{0,100}\*\*[^a-zA-Z*\n]*\d[^*\n]{0,30}\*\*[^\d\n]{0,30})\n"
    rf"\W*+{_EXPLAINS}[^\n]{{0,40}}"
    r"(?:\n\s*+(?:[-*•]|\d+[.)]) [^\n]*+)++\s*",
    re.I,
)
# A first line that may be the result: a lone number, a labelled one, or a statement above its explanation.
RESULT_FIRST = _any(
    r"\s*+(?!\d\d?\.\s)-?\$?\d[\d,./]{0,60}+%?(?: [a-z/]{1,15})?\.? *\n",
    r"[\s*#]*+(?:final )?result[ *]*:[^\n]{1,100}\n",
    r"[\s*#]*+total[ *]*:[^\n]{1,100}(?=(?:\n\s*+[-*•] [^\n]*+)++\s*\Z)",
    r"\s*+(?!\W*+(?:let|we\b|i\b|to\b|first|given|problem|question|sure|ok|here|this))[^\n]{1,160}+(?<!:)\n"
    rf"(?=\W*+(?:{_EXPLAINS}|how\b|why\b|reasoning|work\b)[^\n\d:]{{0,40}}[:\n])",
)
DRAWS_CONCLUSION = re.compile(r"[\n.!]\W{0,9}+(?:therefore|thus|hence|so|finally|in total|(?:final )?result)\b", re.I)

_ENDS_QUANTITY = r"(?=[.,*]*(?:\s+[a-z]|\s*$))"
# Rewritten before reading, if the lower-cased text holds one of the words in front.
REWORDINGS = [
    (words, re.compile(pattern, re.I | re.S), replacement)
    for words, pattern, replacement in (
        (
            ("decimal", "significant", "d.p", "tool"),
            r"\b(?:\d\d?|one|two|three|four|five|six)[ -](?=decimal[ s]|significant|d\.p\b|tool calls?\b|tools\b)",
            "some ",
        ),
        (("<tool_call>",), r"<tool_call>.*?(?:</tool_call>|$)", ""),  # a call that the server did not parse
        (("negative ", "minus "), r"(?:\bnegative|(?:(?<=\bis )|(?<=[=:] )|^)minus) (?=\d)", "-"),
        (
            ("x is ", "y is ", "x: ", "y: "),
            r"(?:the value of )?(?<![\w+*/^-])(?<![^\n][-+*/] )(?-i:([xyz]))(?: is|:) (?=-?\d)",
            r"\1 = ",
        ),
        (("m^", "s^"), r"(?<=\d )(m|[a-z]{1,2}/s)\^\{?[23]\}?" + _ENDS_QUANTITY, r"\1"),  # m², m/s²
        (("$",), r"(\$[\d.,]+)k" + _ENDS_QUANTITY, r"\1 thousand"),  # $45k, and not the LaTeX $2k$
        (("$",), r"(\$[\d.,]+)(?-i:M)" + _ENDS_QUANTITY, r"\1 million"),
        (("|",), r"(?<=\n)\| *([xyz](?:_?\{?\d\}?)?) *\| *([^|\n]+)\|", r"\1 = \2"),  # a row of a table
    )
]
BOX_JOINER = _any(r"[^.]{0,40}\b(?:and|or)\b[^.]{0,20}", r"[\s,;$\\()\[\]]*(?:[a-z](?:_\{?\d\}?)? ?=\s*)?", flags=0)

ASIDE = _any(
    r"\W*(?:note\b|check|verif|(?:to|let'?s|you can|we can) (?:check|verify|confirm))",
    r"\W*(?:let me know|if you|(?:would|do) you|want me|feel free|i hope|both\b|indeed|confidence)",
    r"\W*this (?:matches|satisfies|confirms|checks|works|can be verified|is .{0,30}because)",
    # How the result was reached, where that gives no result of its own.
    r"\W*(?:(?:i|we) (?:got|found|calculated|computed|obtained) (?:this|that|it) (?:by|from)"
    r"|(?:this|that) (?:comes from|(?:is|was) (?:found|calculated|computed|obtained) by))"
    r"\b(?!.*(?:[=≈:]|\b(?:get|gives?|giving|is|equals?|for|result\w*|yield\w*|total\w*|leav\w+)\b))",
    r".*[✓✔]",
)
CHECK_HEADING = _any(
    r"^[\W\d]{0,9}(?:quick |sanity |we can |let's |to )?(?:check|verification|verify)\b[^\n]{0,50}:",
    r"^[\W\d]{0,9}(?:check|verification)\W{0,9}$",
    flags=re.I | re.M,
)
CONCLUDES = re.compile(r"\b(?:therefore|thus|hence|so|solutions?|roots?)\b", re.I)

# Within a sentence: what starts a side clause, and what stands just before a result or a mere circumstance.
CLAUSE = _any(
    r" (?:because|since|when|if|as|where|given|assuming|not|instead of|rather than|in order to|to satisfy)\b",
    r" (?:such that|that (?:satisf\w+|are|have|is)|which occurs|(?:by|from) [a-z]+ing)\b",
    r", (?:(?:with|for)(?! an? (?:[a-z]+ )?total\b)|corresponding|(?:and )?(?:their|whose))\b",
    flags=0,
)
ANNOUNCES = re.compile(
    r"(?:\b(?:is|are|be|was|were|equals?|equal to|gives?|get|yields?|total of|resulting in|total+ing"
    r"|ist|sind|beträgt)\b|[:=≈])(?:[\s*$~]|\b(?:about|approximately|exactly|therefore|thus|then|just|only|simply)\b)*$",
    re.I,
)
THERE_ARE = re.compile(r"\b[Tt]here (?:are|is)(?: exactly| only)? $")
QUALIFIES = re.compile(
    r"\b(?:for|in|on|at|after|over|from|per|by|within|during|than|out of|across|among|all|every|each of)"
    r"(?: (?:the|all|a|day|those|these|his|her|their))* \$?$"
)

# In the question: whether it asks for the roots themselves, or for something made of them.
SOLVE = re.compile(r"\b(?:solve\b|(?:all|the) (?:solutions|roots) (?:of|to)|which values of|find x\b)", re.I)
DERIVED = re.compile(r"\b(?:sum|product|how many|number of|largest|smallest|greatest|least|positive|what is)\b", re.I)
