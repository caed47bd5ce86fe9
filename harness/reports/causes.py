"""What each cause means."""

from harness.outcomes import Cause

EXPLANATIONS = {
    Cause.CUT_OFF: "The reply was cut off at a limit on tokens or context.",
    Cause.CRASHED: "The agent's own code raised an exception on the model's response.",
    Cause.ROUNDED_EARLY: "Its steps were sound, but it rounded a number on the way, which spoilt the answer.",
    Cause.NO_TOOLS: "It replied without calling a tool.",
    Cause.LOOPED: "At the turn limit it was making the same call for at least the third time.",
    Cause.RAN_PAST: "A tool returned the right answer, and other calls followed.",
    Cause.MISCOPIED: "A tool returned the right answer, and the reply states another.",
    Cause.BAD_CALL: "A call failed and was never made good, or was written into the reply and never made.",
    Cause.TOOL_WRONG: "A tool's result is not what its arguments give: a bug in the tool, and not the model's fault.",
    Cause.WRONG_OPERAND: "A step used a number from nowhere, or another number in place of a result that it had.",
    Cause.WRONG_STEP: "A step did something with known numbers that is no part of a solution.",
    Cause.STOPPED_EARLY: "Its steps were sound, but it gave a value on the way, only part of the answer, or none.",
    Cause.NOT_DECLINED: "The question has no answer, and the reply does not say so.",
    Cause.OTHER: "None of the other causes can be shown.",
}
