"""Libraries that only some installations need."""

import re
import shlex
import sys
from contextlib import suppress
from importlib import import_module, metadata
from types import ModuleType

from streams.engine.contract import StepFailure


def load(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        command = shlex.join([sys.executable, "-m", "pip", "install", *_requirements(extra)])
        raise StepFailure(
            f"This connection needs the library {error.name}, which is not installed. Run: {command}"
        ) from error


def _requirements(extra: str) -> list[str]:
    """The libraries themselves, so that the command works in any folder and however Headrace was installed."""
    with suppress(metadata.PackageNotFoundError):
        declared = (line.partition(";") for line in metadata.requires("headrace") or ())
        if found := [name.strip() for name, _, marker in declared if re.search(rf"extra == .{extra}.$", marker)]:
            return found
    return [f".[{extra}]"]
