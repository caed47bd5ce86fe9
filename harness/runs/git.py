"""Reading a run from git, as `origin/main:reports/baseline`, with nothing checked out."""

import posixpath
import subprocess
from pathlib import Path

from harness.errors import HarnessError
from harness.runs.storage import RESULTS, SUMMARY, parse_run, read_run
from harness.stats.run import Run


def is_in_git(location: Path) -> bool:
    """A path that exists comes first."""
    return ":" in str(location) and not location.drive and not location.exists()


def open_run(location: Path, start: Path = Path()) -> Run:
    """A run's folder, its results.jsonl, or REF:PATH. Paths are from `start`, and in git else from its top."""
    if (start / location).exists() or not is_in_git(location):
        return read_run(start / location)
    ref, _, path = location.as_posix().partition(":")
    repository = _Repository(location, start)
    commit = repository.commit_of(ref)
    for place in (posixpath.normpath(posixpath.join(repository.prefix, path)), posixpath.normpath(path)):
        file = place if repository.is_file(commit, place) else posixpath.normpath(posixpath.join(place, RESULTS))
        if repository.is_file(commit, file):
            summary = posixpath.join(posixpath.dirname(file), SUMMARY)
            has_summary = posixpath.basename(file) == RESULTS and repository.is_file(commit, summary)
            results = repository.content(commit, file)
            return parse_run(f"{ref}:{file}", results, repository.content(commit, summary) if has_summary else None)
    raise HarnessError(
        f"{location}: `{ref}` has no baseline at {path} yet. Write one with `harness replay --out {path}`, and commit "
        "it to that branch. Until then, run without --baseline."
    )


def is_tracked(file: Path) -> bool:
    try:
        return file.is_file() and _git(file.parent, "ls-files", "--error-unmatch", "--", file.name).returncode == 0
    except FileNotFoundError:  # there is no git
        return False


def head_commit(folder: Path) -> str | None:
    try:
        return _git(folder, "rev-parse", "--verify", "--quiet", "HEAD").stdout.decode().strip() or None
    except FileNotFoundError:  # there is no git
        return None


class _Repository:
    """`prefix` is the path of the starting folder within it."""

    def __init__(self, location: Path, start: Path) -> None:
        self._location, self._start = location, start
        try:
            self.prefix = self._output("rev-parse", "--show-prefix").decode(errors="replace").rstrip("\n")
        except FileNotFoundError:
            raise HarnessError(f"{location}: there is no such path, and git is not installed to read it") from None

    def commit_of(self, ref: str) -> str:
        found = _git(self._start, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if found.returncode == 0:
            return found.stdout.decode().strip()
        if self._output("rev-parse", "--is-shallow-repository").strip() == b"true":
            raise HarnessError(
                f"{self._location}: this is a shallow clone, and it lacks `{ref}`. Fetch that branch, as with "
                "`git fetch --depth 1 origin main:refs/remotes/origin/main`, or give actions/checkout `fetch-depth: 0`."
            )
        raise HarnessError(f"{self._location}: unknown git ref `{ref}`. Check its name, or run `git fetch`.")

    def is_file(self, commit: str, path: str) -> bool:
        return _git(self._start, "cat-file", "-t", f"{commit}:{path}").stdout.strip() == b"blob"

    def content(self, commit: str, path: str) -> bytes:
        """As a checkout would give it, so that Git LFS works."""
        return self._output("cat-file", "--filters", f"{commit}:{path}")

    def _output(self, *arguments: str) -> bytes:
        ended = _git(self._start, *arguments)
        if ended.returncode:
            said = ended.stderr.decode(errors="replace").strip()
            raise HarnessError(f"{self._location}: there is no such path, and git cannot read it: {said}")
        return ended.stdout


def _git(folder: Path, *arguments: str) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
