"""Connections. Their secrets can be set, and never read."""

from rest_framework import serializers

from streams.definitions import connections as operations
from streams.definitions.api.editing import editable
from streams.definitions.api.resources import Resource, Shown
from streams.definitions.connection_section import save_entry
from streams.definitions.models import Connection
from streams.engine.contract import Json


class ConnectionSerializer(Shown):
    """Beside these fields, a connection has the keys of its entry in the export document."""

    stored_secrets = serializers.SerializerMethodField(help_text="The names of the secrets that have been entered.")

    class Meta:
        model = Connection
        fields = ["id", "name", "solution", "stored_secrets"]

    def get_stored_secrets(self, connection: Connection) -> list[str]:
        return sorted(connection.sealed_secrets)

    def entry(self, row: Connection) -> Json:
        return operations.as_entry(row)


connections = Resource("connections", Connection.objects.all(), ConnectionSerializer)
editable(connections, "ConnectionEntry", save_entry, operations.delete_connection)
