"""A real S3 server: SeaweedFS, started when a test first asks for it."""

import atexit
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from uuid import uuid4

import pytest

from streams.engine.contract import Connection
from tests.servers.support import free_ports, lasting_folder, listening, require, start_lasting

BUCKET = "headrace"
SECRETS = {"access_key_id": "headrace-tests", "secret_access_key": "s3/cr+et=p@ss"}
PARTS = ("s3", "master", "volume", "filer")
PORTS = [f"-{part}.port{suffix}" for part in PARTS for suffix in ("", ".grpc")]


@dataclass
class S3Server:
    port: int

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    @cached_property
    def client(self):
        from botocore.config import Config
        from botocore.session import Session

        return Session().create_client(
            "s3",
            region_name="us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=SECRETS["access_key_id"],
            aws_secret_access_key=SECRETS["secret_access_key"],
            config=Config(proxies={}, defaults_mode="legacy", retries={"total_max_attempts": 1}, read_timeout=60),
        )

    def place(self):
        return S3Place(self, uuid4().hex)

    def takes_files(self):
        from botocore.exceptions import BotoCoreError, ClientError

        if not listening(self.port):
            return False
        try:
            if not self.client.list_buckets().get("Buckets"):
                self.client.create_bucket(Bucket=BUCKET)
            # SeaweedFS 4.18 takes one file, and then holds the next for some 15 s while it "warms up".
            for _ in range(2):
                self.client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")
        except (BotoCoreError, ClientError):
            return False
        return True


@dataclass
class S3Place:
    """A prefix that one test has to itself, as another program sees it."""

    server: S3Server
    prefix: str

    def connection(self, name="drop", **options):
        url = f"s3://{BUCKET}/{self.prefix}"
        return Connection(name, url, {"endpoint": self.server.endpoint, **options}, SECRETS)

    def put(self, name, content):
        self.server.client.put_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}", Body=content)

    def get(self, name):
        return self.server.client.get_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}")["Body"].read()

    def delete(self, name):
        self.server.client.delete_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}")

    def names(self):
        pages = self.server.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{self.prefix}/")
        return sorted(entry["Key"].partition("/")[2] for page in pages for entry in page.get("Contents", []))

    def uploads(self):
        uploads = self.server.client.list_multipart_uploads(Bucket=BUCKET).get("Uploads", [])
        return [upload for upload in uploads if upload["Key"].startswith(f"{self.prefix}/")]

    def empty_uploads(self):
        def parts(upload):
            return self.server.client.list_parts(Bucket=BUCKET, Key=upload["Key"], UploadId=upload["UploadId"])

        return [upload["Key"] for upload in self.uploads() if not parts(upload).get("Parts")]

    def leftovers(self):
        hidden = [name for name in self.names() if "/." in f"/{name}"]
        return hidden + [upload["Key"] for upload in self.uploads()]


@cache
def server():
    weed = require("weed")
    pytest.importorskip("botocore")
    folder, ports = lasting_folder("s3"), free_ports(len(PORTS))
    keys = {"accessKey": SECRETS["access_key_id"], "secretKey": SECRETS["secret_access_key"]}
    identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        *(weed, "-logtostderr", "server", "-s3", f"-dir={folder}", "-s3.config=s3.json"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *(f"-filer.localSocket={folder}/filer.sock", f"-s3.localSocket={folder}/s3.sock"),
        *("-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0"),
        *(f"{option}={port}" for option, port in zip(PORTS, ports, strict=True)),
    ]
    for part, port in zip(PARTS, ports[1::2], strict=True):
        # No option moves these sockets, and a killed server leaves them behind.
        atexit.register(Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink, missing_ok=True)
    started = S3Server(ports[0])
    # The machine's own AWS keys would become an account on the server.
    environment = {"HOME": str(folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    start_lasting(command, folder, started.takes_files, env=environment)
    return started
