"""Files in an S3 bucket.

S3 cannot rename, and a copy could be repeated after someone has collected the file. So a file is staged as an
unfinished multipart upload, which no reader sees and which can be completed only once. A small hidden note in the
bucket tells any machine how to complete it.
"""

import json
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from hashlib import md5
from pathlib import Path
from shutil import copyfileobj
from typing import Any
from urllib.parse import unquote, urlsplit

from botocore.exceptions import BotoCoreError, ClientError, ConnectTimeoutError, ReadTimeoutError

from streams.engine.connections import S3Options, options_of
from streams.engine.contract import Connection, Context, Json
from streams.engine.stores.base import StoredFile
from streams.engine.stores.remote import RemoteStore
from streams.engine.stores.s3_client import CALLS_AT_ONCE, s3_client

PART_BYTES = 8 << 20
MOST_PARTS = 10_000  # S3's limit.
COPY_BYTES = 4 << 30  # S3 copies at most 5 GB in one call.
# Services and lifecycle rules remove unfinished uploads after a day at the soonest.
UPLOAD_LASTS_SECONDS = 23 * 3600
STAGE_MARK = "headrace-stage"
NOTE_ENDING = ".staged"
ABSENT = ("404", "NoSuchKey", "NoSuchUpload")
CHECK_KEYS = 'Check the secrets "access_key_id" and "secret_access_key"'
REMEDIES = {
    "InvalidAccessKeyId": f"{CHECK_KEYS}.",
    "SignatureDoesNotMatch": f"{CHECK_KEYS}.",
    "AccessDenied": f"{CHECK_KEYS}, and what that key may do in the bucket.",
    "403": f"{CHECK_KEYS}, and what that key may do in the bucket.",
    "NoSuchBucket": "Check the bucket's name in the URL.",
    "ExpiredToken": 'Renew the secret "session_token".',
}


class S3Store(RemoteStore):
    def __init__(self, connection: Connection, context: Context) -> None:
        super().__init__(connection, context)
        url = urlsplit(connection.url)
        self._bucket = url.netloc
        self._root = f"{prefix}/" if (prefix := unquote(url.path).strip("/")) else ""
        self._notes = f"{self._root}.headrace-{context.stage_id}/"
        self._options = options_of(connection, S3Options)
        if connection.secrets and not all(map(connection.secrets.get, ("access_key_id", "secret_access_key"))):
            raise self.failure('Give both of the secrets "access_key_id" and "secret_access_key".')
        self._client = s3_client(connection, self._options)
        # Shared by all files, which bounds the parts held in memory.
        self._senders = ThreadPoolExecutor(CALLS_AT_ONCE)

    def describe(self) -> str:
        with self._doing("list the bucket"):
            found = self._call("list_objects_v2", Prefix=self._root, MaxKeys=1).get("Contents")
        place = f' under "{self._root}"' if self._root else ""
        return f'Connected to the bucket "{self._bucket}", which has {"files" if found else "no files"}{place}.'

    def walk(self, folder: str, depth: int | None) -> Iterator[StoredFile]:
        prefix = self._root + self._below(folder)
        with self._doing(f'list "{folder or "."}"'):
            for entry in self._listing(prefix, **({"Delimiter": "/"} if depth == 1 else {})):
                key = entry["Key"]
                # Consoles show a folder by storing an empty object whose key ends in a slash.
                if not key.endswith("/") and (depth is None or key.count("/", len(prefix)) < depth):
                    yield _stored(key.removeprefix(self._root), entry["Size"], entry)

    def stat(self, name: str) -> StoredFile | None:
        with self._doing(f'look at "{name}"'):
            head = self._if_there("head_object", Key=self._key(name))
            if head is None:  # The answer is the same for a bucket that does not exist, which a listing tells apart.
                self._call("list_objects_v2", Prefix=self._key(name), MaxKeys=1)
        return _stored(name, head["ContentLength"], head) if head else None

    def download(self, file: StoredFile, copy: Path) -> None:
        with self._doing(f'read "{file.name}"'):
            reply = self._if_there("get_object", Key=self._key(file.name))
            if reply is None:
                raise self.changed(file.name)
            with reply["Body"], copy.open("wb") as local:
                if _stored(file.name, reply["ContentLength"], reply).stamp != file.stamp:
                    raise self.changed(file.name)
                copyfileobj(reply["Body"], local, 1 << 20)

    def prefetch(self, files: Sequence[StoredFile]) -> None:
        _each(self.fetch, files)

    def stage_all(self, names: Sequence[str]) -> None:
        _each(self.stage, names)

    def publish_all(self, names: Sequence[str], *, overwrite: bool) -> None:
        _each(lambda name: self.publish(name, overwrite=overwrite), names)

    def stage(self, name: str) -> None:
        draft, key = self.draft(name), self._key(name)
        with self._doing(f'write "{name}"'):
            self._abandon(name)
            upload = self._call("create_multipart_upload", Key=key, Metadata={STAGE_MARK: self.context.stage_id})
            note = {"upload": upload["UploadId"], "began": time.time(), "parts": [], "publishing": False}
            # Noted before the parts, so that whoever discards this stage finds the parts of a broken upload.
            self._write_note(name, note)
            self._write_note(name, {**note, "parts": self._upload_parts(draft, key, note["upload"])})
            self._call("list_parts", Key=key, UploadId=note["upload"], MaxParts=1)  # Publishing needs this right.

    def publish(self, name: str, *, overwrite: bool) -> None:
        with self._doing(f'publish "{name}"'):
            if (note := self._read_note(name)) is None:
                return
            holder = self._holder(name)
            if holder != self.context.stage_id and self._still_staged(name, note):
                # Asked here too, since some services ignore the condition.
                if holder is not None and not overwrite:
                    raise self.taken(name)
                self._write_note(name, {**note, "publishing": True})
                self._complete(name, note, {} if overwrite else {"IfNoneMatch": "*"})
            self._if_there("delete_object", Key=self._note_key(name))

    def remove(self, name: str) -> None:
        with self._doing(f'remove "{name}"'):
            self._if_there("delete_object", Key=self._key(name))

    def move_all(self, names: Mapping[str, str]) -> None:
        _each(lambda name: self._move(name, names[name]), list(names))

    def discard(self, folder: str) -> None:
        with self._doing(f'clear up "{folder or "."}"'):
            notes = [
                entry["Key"].removeprefix(self._notes) for entry in self._listing(self._notes + self._below(folder))
            ]
            _each(self._abandon, [note.removesuffix(NOTE_ENDING) for note in notes if note.endswith(NOTE_ENDING)])

    def close(self) -> None:
        self._senders.shutdown(cancel_futures=True)
        self._client.close()

    def _move(self, name: str, to: str) -> None:
        if not (file := self.stat(name)):
            return
        source = {"Bucket": self._bucket, "Key": self._key(name)}
        with self._doing(f'move "{name}"'):
            if file.size <= COPY_BYTES:
                self._call("copy_object", Key=self._key(to), CopySource=source)
            else:
                self._copy_in_parts(source, self._key(to), file.size)
        self.remove(name)

    def _copy_in_parts(self, source: Json, key: str, size: int) -> None:
        upload = {"Key": key, "UploadId": self._call("create_multipart_upload", Key=key)["UploadId"]}
        parts = []
        for number, start in enumerate(range(0, size, COPY_BYTES), 1):
            span = f"bytes={start}-{min(start + COPY_BYTES, size) - 1}"
            reply = self._call("upload_part_copy", **upload, PartNumber=number, CopySource=source, CopySourceRange=span)
            parts.append({"PartNumber": number, "ETag": reply["CopyPartResult"]["ETag"]})
        self._call("complete_multipart_upload", **upload, MultipartUpload={"Parts": parts})

    def _upload_parts(self, draft: Path, key: str, upload: str) -> list[Json]:
        size = draft.stat().st_size
        step = max(PART_BYTES, -(-size // MOST_PARTS))

        def send(start: int) -> Json:
            with draft.open("rb") as local:
                local.seek(start)
                body = local.read(step)
            number = start // step + 1
            reply = self._call("upload_part", Key=key, UploadId=upload, PartNumber=number, **_checked(body))
            return {"PartNumber": number, "ETag": reply["ETag"]}

        return list(self._senders.map(send, range(0, size or 1, step)))

    def _still_staged(self, name: str, note: Json) -> bool:
        """False if the upload was completed. Fails if it may have been removed instead."""
        upload = self._if_there("list_parts", Key=self._key(name), UploadId=note["upload"], MaxParts=1)
        if upload and upload.get("Parts"):  # Some services describe an unknown upload as one without parts.
            return True
        latest = self._read_note(name)
        if latest is None or (latest["publishing"] and time.time() - note["began"] < UPLOAD_LASTS_SECONDS):
            return False
        raise self.failure(
            f'The staged upload of "{name}" has gone from the bucket, perhaps by a rule that removes unfinished '
            f'uploads, and the file may not have been delivered. If it was, delete "{self._note_key(name)}".'
        )

    def _complete(self, name: str, note: Json, condition: Json) -> None:
        upload = {"Key": self._key(name), "UploadId": note["upload"], "MultipartUpload": {"Parts": note["parts"]}}
        try:
            self._call("complete_multipart_upload", **upload, **condition)
        except ClientError as error:
            # Another process may have been quicker, or our own first try, whose answer was lost.
            if self._holder(name) == self.context.stage_id or not self._still_staged(name, note):
                return
            if condition and _code(error) == "NotImplemented":
                self._complete(name, note, {})
            elif _code(error) == "PreconditionFailed":
                raise self.taken(name) from None
            else:
                raise

    def _holder(self, name: str) -> str | None:
        """The stage that wrote the file with this name: "" for another program's, None if there is no file."""
        head = self._if_there("head_object", Key=self._key(name))
        return head and {key.lower(): value for key, value in head["Metadata"].items()}.get(STAGE_MARK, "")

    def _abandon(self, name: str) -> None:
        if note := self._read_note(name):
            self._if_there("abort_multipart_upload", Key=self._key(name), UploadId=note["upload"])
            self._if_there("delete_object", Key=self._note_key(name))

    def _read_note(self, name: str) -> Json | None:
        reply = self._if_there("get_object", Key=self._note_key(name))
        return json.load(reply["Body"]) if reply else None

    def _write_note(self, name: str, note: Json) -> None:
        self._call("put_object", Key=self._note_key(name), **_checked(json.dumps(note).encode()))

    def _note_key(self, name: str) -> str:
        return self._notes + self.inside(name) + NOTE_ENDING

    def _key(self, name: str) -> str:
        return self._root + self.inside(name)

    def _below(self, folder: str) -> str:
        return f"{inner}/" if (inner := self.inside(folder).rstrip("/")) else ""

    def _listing(self, prefix: str, **more: str) -> Iterator[Json]:
        for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix, **more):
            yield from page.get("Contents", ())

    def _call(self, operation: str, **arguments: Any) -> Any:
        return getattr(self._client, operation)(Bucket=self._bucket, **arguments)

    def _if_there(self, operation: str, **arguments: Any) -> Any:
        try:
            return self._call(operation, **arguments)
        except ClientError as error:
            if _code(error) in ABSENT:
                return None
            raise

    @contextmanager
    def _doing(self, action: str) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            said = error.response.get("Error", {}).get("Message", "").rstrip(".")
            remedy = REMEDIES.get(_code(error), "")
            raise self.failure(f"Could not {action}: {_code(error)} ({said}). {remedy}".strip()) from None
        except (ReadTimeoutError, ConnectTimeoutError):
            silence = f"the server did not answer within {self._options.timeout_seconds:g} s"
            raise self.failure(f'Could not {action}: {silence}. Check it, or raise "timeout_seconds".') from None
        except (BotoCoreError, OSError) as error:
            raise self.failure(f"Could not {action}: {error}") from None


def _each(work: Callable[[Any], object], items: Sequence[Any]) -> None:
    """Several at once, since a small file costs little but the wait for the server. Stops at the first fault."""
    with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
        list(pool.map(work, items))


def _stored(name: str, size: int, entry: Json) -> StoredFile:
    # A listing gives fractions of a second and a header does not, yet both must describe the file alike.
    return StoredFile(name, size, int(entry["LastModified"].timestamp()), entry.get("ETag", "").strip('"'))


def _checked(body: bytes) -> Json:
    return {"Body": body, "ContentMD5": b64encode(md5(body, usedforsecurity=False).digest()).decode()}


def _code(error: Any) -> str:
    return error.response.get("Error", {}).get("Code", "")
