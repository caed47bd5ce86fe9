"""Links within the page. scripts/address.js follows them."""

from collections.abc import Mapping
from urllib.parse import urlencode

from harness.names import ProblemKey, VariantKey


def filter_link(**filters: str) -> str:
    """To the grid, as in `filter_link(cause="looped")`."""
    return "#" + urlencode({name: _well_formed(value) for name, value in filters.items()})


class ProblemLinks:
    def __init__(self, keys_by_name: Mapping[str, ProblemKey]) -> None:
        self._keys_by_name = keys_by_name

    def to(self, name: str, variant: VariantKey | None) -> str | None:
        """None for a problem that only the baseline has."""
        key = self._keys_by_name.get(name)
        if key is None:
            return None
        if variant is None:
            return filter_link(**key._asdict())
        return filter_link(**key._asdict(), model=variant.model, prompt=variant.prompt, effort=variant.effort or "")


def _well_formed(text: str) -> str:
    """Half of a surrogate pair is replaced as a browser replaces it in an address."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
