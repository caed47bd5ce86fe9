"""One model call, as it is recorded."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from harness.models.protocols import Body, Protocol


@dataclass(slots=True)
class Exchange:
    """One request and its response. No header but the content type is ever held, so none can leak.

    A `status` other than 200 is a failure of the model's, and `response` then has an `error`.
    """

    url: str
    protocol: Protocol
    request: Body
    response_text: str
    content_type: str
    latency_s: float | None
    recorded_at: str | None
    response: Body
    status: int = 200

    @property
    def request_text(self) -> str:
        return json.dumps(self.request, separators=(",", ":"))


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
