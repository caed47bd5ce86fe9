"""A model like the hosted ones: kilobytes of encrypted reasoning a turn, which must come back as it was sent."""

import base64
import os

from tests.server import Turn, call, say, think


def blob(size=8192):
    return base64.b64encode(os.urandom(size * 3 // 4)).decode()


def heavy(model, size=8192):
    """The test server refuses an item that does not come back as it came."""

    def with_reasoning(chat):
        turn = model(chat)
        if not isinstance(turn, list | Turn):
            return turn
        items, fields = (turn.items, turn.fields) if isinstance(turn, Turn) else (turn, {})
        return Turn([{**think(), "encrypted_content": blob(size)}, *items], fields)

    return with_reasoning


def counting_to(turns):
    return lambda chat: [call("sum_numbers", a=chat.turn, b=1) if chat.turn < turns else say("The answer is 4.")]
