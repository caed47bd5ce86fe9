"""Putting a new prompt where the old one was: in the suite file, or in the prompt's own."""

import shutil
import tomllib
from pathlib import Path

import tomlkit

from harness.errors import HarnessError
from harness.files import read_text
from harness.suite.load import Suite, load_suite


def apply_prompt(suite: Suite, name: str, prompt: str) -> Path:
    """`suite` is as the search read it. Returns the file that was edited."""
    now = load_suite(suite.path)
    if _text_of(now, name) != _text_of(suite, name):
        raise HarnessError(f"the prompt `{name}` was edited during the search, so the new one was not applied")
    table = now.settings.prompts.get(name)
    if table and table.file:
        path = suite.path.parent / table.file
        _rewrite(path, f"{prompt}\n")
        return path

    document = tomlkit.parse(read_text(suite.path))
    prompts = document.setdefault("prompts", tomlkit.table())
    place, key = (prompts[name], "text") if isinstance(prompts.get(name), dict) else (prompts, name)
    place[key] = tomlkit.string(prompt, multiline="\n" in prompt)
    text = tomlkit.dumps(document)
    if tomllib.loads(text)["prompts"][name] not in (prompt, {"text": prompt}):
        raise HarnessError(f"{suite.path}: the prompt `{name}` could not be replaced. Copy it from improve.json.")
    _rewrite(suite.path, text)
    return suite.path


def _text_of(suite: Suite, name: str) -> str | None:
    return next((variant.prompt_text for variant in suite.variants if variant.prompt == name), None)


def _rewrite(path: Path, text: str) -> None:
    """It keeps the file's line ends and permissions, and a link stays a link."""
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.tmp")
    scratch.write_text(text, encoding="utf-8", newline="\r\n" if b"\r\n" in path.read_bytes() else "\n")
    shutil.copymode(path, scratch)
    scratch.replace(path)
