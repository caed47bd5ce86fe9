"""Telling the user's own code from the harness's and the libraries'."""

import os
import sys
import sysconfig
import traceback
from pathlib import Path

_HARNESS = f"{Path(__file__).parent.parent}{os.sep}"
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_FRAMES_SHOWN = 12


def is_users_file(filename: str) -> bool:
    return filename.endswith(".py") and not filename.startswith(_LIBRARIES) and not _is_plumbing(filename)


def users_traceback(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_plumbing(frame.filename)]
    lines = traceback.format_list(frames[-_FRAMES_SHOWN:]) + traceback.format_exception_only(error)
    heading = "Traceback:\n" if frames else ""
    return heading + "".join(lines).rstrip().replace(f"{Path.cwd()}{os.sep}", "")


def is_setup_error(error: BaseException) -> bool:
    """Whether it comes of a missing module, variable, file or service, which says nothing of the model's response."""
    chain = [error]
    for each in chain:
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(each.__traceback__)]
        is_missing_variable = isinstance(each, KeyError) and files[-1:] == [os.getenv.__code__.co_filename]
        is_in_models_code = "<string>" in files  # as `eval` and `exec` name it
        if (isinstance(each, ImportError | OSError) or is_missing_variable) and not is_in_models_code:
            return True
        causes = [each.__cause__ or each.__context__, *(each.exceptions if isinstance(each, ExceptionGroup) else ())]
        chain += [cause for cause in causes if cause is not None and cause not in chain]
    return False


def reads_variant() -> bool:
    """Whether any of the user's modules names a HARNESS_ variable, and so may have read it on import."""
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""  # a lazy module would load at `.__file__`
        if is_users_file(file) and os.path.exists(file) and b"HARNESS_" in Path(file).read_bytes():
            return True
    return False


def _is_plumbing(filename: str) -> bool:
    return filename.startswith((_HARNESS, "<frozen")) or "importlib" in filename
