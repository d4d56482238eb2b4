"""Libraries that only some installations need."""

from importlib import import_module
from types import ModuleType

from streams.engine.contract import StepFailure


def load(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise StepFailure(
            f"This connection needs the library {error.name}, which is not installed. "
            f'In the Headrace checkout, run: pip install ".[{extra}]"'
        ) from error
