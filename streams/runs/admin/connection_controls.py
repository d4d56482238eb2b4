"""Test connection, which needs an engine process."""

from streams.definitions.admin.registry import Control, add
from streams.definitions.models import Connection
from streams.runs.trials import try_connection

add(
    Connection,
    Control(
        "test",
        "Test connection",
        try_connection,
        done="{names}: {result}",
        many=False,
        prominent=True,
        icon="pulse",
        order=10,
    ),
)
