"""Holds back a target's batches until the commit, and then sends each under a key that every retry repeats."""

from __future__ import annotations

import gzip
import json
import os
import shutil
from base64 import b64decode, b64encode
from contextlib import closing, suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING
from uuid import UUID, uuid4, uuid5

import pyarrow as pa

from streams.engine import reporting
from streams.engine.contract import Context, Json, Staged, StepFailure
from streams.engine.element import Writing
from streams.engine.formats.base import WriteOptions, joined_bytes
from streams.engine.formats.text_writers import JsonLinesWriter
from streams.engine.http.client import Service, shown
from streams.engine.http.options import filled

if TYPE_CHECKING:
    from streams.engine.targets.http import HttpTarget

# A web service has nowhere to stage. Up to this size the compressed batches travel in the plan, so that any
# machine can send them. Larger output stays in the scratch folder.
MOST_PLAN_BYTES = 32 << 20
MOST_BODY_BYTES = 64 << 20


class HttpWriting(Writing):
    """Spools one request's body to a line."""

    def __init__(self, target: HttpTarget, context: Context, schema: pa.Schema) -> None:
        self._target = target
        self._path = filled(target.path, context)
        self._lines = JsonLinesWriter(schema, WriteOptions(context.scratch, context.time_zone))
        self._service = Service(context.connection(target.connection))
        self._spool_path = _folder(target, context, create=True) / "batches.gz"
        self._spool = gzip.open(self._spool_path, "wb", compresslevel=1)  # noqa: SIM115
        self._body, self._in_body, self._batches = bytearray(), 0, 0
        self._opening, self._closing = b"[", b"]\n"
        for key in reversed(target.records.split(".") if target.records else []):
            self._opening, self._closing = f"{{{json.dumps(key)}:".encode() + self._opening, self._closing[:-1] + b"}\n"

    def write(self, records: pa.Table) -> None:
        for lines in self._lines.prepare(records).column(0).chunks:
            start = 0
            while taken := len(some := lines.slice(start, self._target.batch_size - self._in_body)):
                self._body += joined_bytes(some)
                start, self._in_body = start + taken, self._in_body + taken
                if len(self._body) > MOST_BODY_BYTES:
                    raise StepFailure(f'A batch is over {MOST_BODY_BYTES >> 20} MB. Lower "batch_size".')
                if self._in_body == self._target.batch_size:
                    self._end_batch()

    def finish(self) -> Staged:
        self._end_batch()
        self._spool.close()
        url = self._service.url(self._path)
        if self._batches:
            self._service.reach()
        plan: Json = {"path": self._path, "key": str(uuid4()), "batches": self._batches}
        with self._spool_path.open("rb") as spool:
            if self._spool_path.stat().st_size <= MOST_PLAN_BYTES:
                plan["spool"] = b64encode(spool.read()).decode()
            else:
                os.fsync(spool.fileno())
        return Staged(plan, [shown(url)])

    def close(self) -> None:
        self._service.close()
        self._spool.close()

    def _end_batch(self) -> None:
        if self._in_body:
            self._spool.write(self._opening + self._body[:-1].replace(b"\n", b",") + self._closing)
            self._body, self._in_body, self._batches = bytearray(), 0, self._batches + 1


def commit(target: HttpTarget, context: Context, plan: Json) -> None:
    folder = _folder(target, context, create=True)
    with (
        closing(Service(context.connection(target.connection))) as service,
        _staged(plan, folder) as spool,
        gzip.open(spool) as bodies,
        # Only spares the service some repeats. The keys make it right, so this need not be durable or shared.
        open(os.open(folder / "accepted", os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as accepted,
    ):
        url, done = service.url(plan["path"]), int.from_bytes(accepted.read(8))
        for number, body in enumerate(bodies, 1):
            if number <= done:
                continue
            place = f"Batch {number:,} of {plan['batches']:,}"
            reporting.progress(f"{place} to {shown(url)}")
            try:
                reply = service.post(url, body[:-1], {target.key_header: str(uuid5(UUID(plan["key"]), str(number)))})
                # 207 says that some records were refused, in words that differ from service to service.
                if not 200 <= reply.status < 300 or reply.status == 207:
                    raise service.refusal(reply)
            except StepFailure as failure:
                raise StepFailure(f"{place} was not accepted, and waits with those after it. {failure}") from None
            os.pwrite(accepted.fileno(), number.to_bytes(8), 0)


def discard(target: HttpTarget, context: Context) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(_folder(target, context))


def _staged(plan: Json, folder: Path) -> IO[bytes]:
    if "spool" in plan:
        return BytesIO(b64decode(plan["spool"]))
    try:
        return (folder / "batches.gz").open("rb")
    except FileNotFoundError:
        raise StepFailure(
            f"These batches take over {MOST_PLAN_BYTES >> 20} MB, so only the machine that staged them has them. "
            "Start its worker to complete the commit."
        ) from None


def _folder(target: HttpTarget, context: Context, create: bool = False) -> Path:
    folder = context.scratch / f"http-{sha256(target.id.encode()).hexdigest()[:16]}"
    if create:
        folder.mkdir(parents=True, exist_ok=True)
    return folder
