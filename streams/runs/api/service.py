"""Pools, and the test of a connection."""

from typing import Any

from rest_framework import serializers

from streams.definitions.api.connections import connections
from streams.definitions.api.protocol import Input
from streams.definitions.api.resources import Shown
from streams.definitions.api.routing import Call, route
from streams.definitions.models import Connection, Role
from streams.engine.contract import Json
from streams.runs.models import Worker
from streams.runs.pools import Pool, pools_seen_by
from streams.runs.trials import try_connection


class WorkerSerializer(Shown):
    alive = serializers.BooleanField(source="is_alive")

    class Meta:
        model = Worker
        fields = ["host", "pid", "slots", "started_at", "seen_at", "alive"]


class PoolSerializer(serializers.Serializer[Pool]):
    name = serializers.CharField()
    slots = serializers.IntegerField(help_text="How many runs its live workers take at a time.")
    streams, running, waiting = (serializers.IntegerField(help_text="In the caller's solutions.") for _ in range(3))
    workers = WorkerSerializer(many=True)


class PoolsSerializer(serializers.Serializer[Any]):
    results = PoolSerializer(many=True)
    next = serializers.CharField(allow_null=True)


class PoolQuery(Input):
    name: str | None = None


@route("GET", "pools/", query=PoolQuery, gives=PoolsSerializer)
def pools(call: Call) -> Json:
    """List the pools that the caller's streams name, with their workers."""
    return {"results": [pool for pool in pools_seen_by(call.by) if call.query.name in (None, pool.name)], "next": None}


class FoundSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField()


@connections.route("POST", "test", role=Role.OPERATOR, gives=FoundSerializer)
def test_connection(call: Call, connection: Connection) -> Json:
    """Say what is at the other end. If it cannot be reached, the reply is 409 with the reason."""
    return {"detail": try_connection(connection, by=call.by)}
