"""Data flow: linking each number to its source, and each step to the step of the solution whose value it gives."""

from harness.datasets.solution import Node
from harness.scorers.trajectory.numbers import exact_of, exact_result, size_of, with_sign_of
from harness.scorers.trajectory.reading.calls import read_call
from harness.scorers.trajectory.reading.programs import Memory
from harness.scorers.trajectory.route import Route
from harness.scorers.trajectory.sources import Sources, take_from
from harness.scorers.trajectory.steps import Operand, Step, TracedCall
from harness.transcript import Call

_HOSTED_TOOLS = ("code_interpreter",)  # the server runs these within a turn, one after another


class Flow:
    """The calls of one episode. In a conversation, a question's calls may use all that came before."""

    def __init__(self) -> None:
        self.calls: list[TracedCall] = []
        self._sources = Sources()
        self._memory = Memory()
        self._unseen: list[TracedCall] = []

    def trace(self, question: str, calls: list[Call], route: Route | None) -> list[TracedCall]:
        """The calls that were made for the next question."""
        self._sources.add_question(question, route)
        first = len(self.calls)
        done: set[Node] = set()
        for call in calls:
            self._reveal_results_before(call)
            traced = read_call(call, self._memory)
            traced.number = len(self.calls) + 1
            traced.repeats = self._first_like(call)
            for step in traced.steps:
                step.call_number, step.turn = traced.number, call.turn
                self._link(step)
                if route and step.size in route.steps and step.correct_value is None:
                    _match(step, route.steps[step.size], done)
            self.calls.append(traced)
            self._unseen.append(traced)
        return self.calls[first:]

    def add_reply(self, reply: str) -> None:
        """Before a follow-up question."""
        self._sources.add_reply(reply)

    def _reveal_results_before(self, call: Call) -> None:
        """The calls of one turn cannot see each other's results."""
        if not self._unseen:
            return
        previous = self._unseen[-1].call
        if previous.turn == call.turn and previous.name not in _HOSTED_TOOLS:
            return
        for traced in self._unseen:
            if not _is_plain_repeat(traced):
                for step in traced.steps:
                    if step.is_shown:
                        self._sources.add_result(step)
        self._unseen.clear()

    def _first_like(self, call: Call) -> TracedCall | None:
        for earlier in self.calls:
            if earlier.call.arguments == call.arguments and earlier.call.name == call.name:
                return earlier
        return None

    def _link(self, step: Step) -> None:
        for operand in step.operands:
            if operand.origin:
                take_from(operand.origin, operand)
            else:
                self._sources.trace(operand)
            step.has_strayed = step.has_strayed or _is_stray(operand)
        for operand in step.operands:
            if operand.origin:
                operand.origin.is_used = True

        meant = None
        if step.correct_value is None and step.operator:
            meant = exact_result(step.operator, [operand.meant for operand in step.operands])
        elif step.correct_value is None and _only_changes_sign(step):
            meant = with_sign_of(step.value, step.operands[0].meant)
        step.meant = exact_of(step.value) if meant is None else meant
        step.size = size_of(step.meant)


def _is_plain_repeat(traced: TracedCall) -> bool:
    return traced.repeats is not None and traced.repeats.call.result == traced.call.result


def _only_changes_sign(step: Step) -> bool:
    return len(step.operands) == 1 and step.value == -step.operands[0].value


def _is_stray(operand: Operand) -> bool:
    if operand.origin:
        return operand.origin.has_strayed and not operand.origin.reaches
    return operand.source == "nowhere" and isinstance(operand.value, int)


def _match(step: Step, candidates: list[Node], done: set[Node]) -> None:
    """Choose among the steps of the solution that have this step's value."""
    if step.has_strayed:  # a small slip in a large number looks like a float's noise
        candidates = [node for node in candidates if _is_exactly(step, node)]
    as_written = [node for node in candidates if _is_as_written(step, node)]
    options = as_written or candidates
    if not options:
        return
    if len(options) > 1:
        options = sorted(options, key=lambda node: (node in done, (node.value < 0) != (step.meant < 0)))
    step.reaches = options[0]
    step.is_as_written = bool(as_written)
    done.add(step.reaches)


def _is_exactly(step: Step, node: Node) -> bool:
    return isinstance(step.meant, float) or isinstance(node.exact, float) or abs(node.exact) == abs(step.meant)


def _is_as_written(step: Step, node: Node) -> bool:
    """Signs aside, so that a sum may stand for a difference."""
    if step.operator != node.operator and {step.operator, node.operator} != {"+", "-"}:
        return False
    taken = step.operands[0].size, step.operands[-1].size
    left, right = size_of(node.operands[0].value), size_of(node.operands[-1].value)
    return taken in ((left, right), (right, left))
