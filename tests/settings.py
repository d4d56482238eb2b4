"""The product's settings in a home folder of the tests' own. HEADRACE_TEST_DATABASE=postgresql starts a real server."""

import atexit
import os
import shutil
import tempfile

for name in ("DATABASE_URL", "EMAIL_URL", "HEADRACE_URL", "HEADRACE_SECRET_KEY"):
    os.environ.pop(name, None)
os.environ["HEADRACE_HOME"] = tempfile.mkdtemp(prefix="headrace-tests-")
atexit.register(shutil.rmtree, os.environ["HEADRACE_HOME"], ignore_errors=True)

ON_POSTGRESQL = os.environ.get("HEADRACE_TEST_DATABASE") == "postgresql"
if ON_POSTGRESQL:
    from tests.servers.postgres import shared_server

    os.environ["DATABASE_URL"] = shared_server()

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES, HOME  # noqa: E402

if not ON_POSTGRESQL:
    # A file, because threads cannot share a database in memory as they share a real one.
    DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
