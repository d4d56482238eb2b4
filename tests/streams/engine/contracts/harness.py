"""What a connector supplies in order to be put through the contract suites and the kill tests.

Each module in `harnesses` lists its own in `SOURCES` and `TARGETS`: a name to a callable that takes the solution's
folder and an empty folder of its own. That callable starts its server, or skips the test.
"""

from abc import ABC, abstractmethod
from importlib import import_module
from pkgutil import iter_modules

import pyarrow as pa

from tests.streams.engine.contracts import harnesses


class Harness:
    connections = {}  # Name to `Connection`.
    keeps_empty_text = True  # False where the format cannot tell empty text from no value.

    def secrets(self):
        """The longest line of each secret, which is how it would show in a `repr`."""
        secrets = [secret for connection in self.connections.values() for secret in connection.secrets.values()]
        return [max(secret.splitlines(), key=len) for secret in secrets]

    def close(self):
        """Release what the harness holds."""


class SourceHarness(Harness, ABC):
    incremental = True  # Whether it can read only what is new.

    @abstractmethod
    def element(self, *, only_new=False):
        """The source's JSON, without `id` and `columns`."""

    @abstractmethod
    def add(self, records: pa.Table):
        """Deliver more records, as another program would. Their integer column `id` is unique and rises."""


class TargetHarness(Harness, ABC):
    """A merging target has the key `id`."""

    replaces = False  # Each commit takes the place of the one before.
    shared = True  # Reachable from a machine that has another solution folder.

    @abstractmethod
    def element(self):
        """The target's JSON, without `id`. It takes whole records, and incremental ones unless it `replaces`."""

    @abstractmethod
    def read(self):
        """What a reader sees in the target now: a dict for each record, with values of any exact type, or text."""

    @abstractmethod
    def leftovers(self):
        """The names of whatever staging has left in the target's store."""


def discover(section):
    """All harnesses by name. The section is "SOURCES" or "TARGETS"."""
    modules = [import_module(f"{harnesses.__name__}.{entry.name}") for entry in iter_modules(harnesses.__path__)]
    return {name: make for module in modules for name, make in getattr(module, section, {}).items()}
