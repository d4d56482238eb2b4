"""Every setting comes from the environment or has a safe default. See docs/deployment.md."""

import warnings
from typing import Any
from urllib.parse import urlsplit

import environ

from config.home import home_folder, private_file, secret_key

env = environ.Env()

HOME = home_folder()
SECRET_KEY = env.str("HEADRACE_SECRET_KEY", "") or secret_key(HOME)
DEBUG = False

PUBLIC_URL = env.str("HEADRACE_URL", "").rstrip("/")
BASE_URL = PUBLIC_URL or "http://127.0.0.1:8000"  # For links in mail. `serve` knows its port, and sets this anew.
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
BEHIND_PROXY = urlsplit(PUBLIC_URL).scheme == "https"  # Headrace itself speaks only HTTP.
if BEHIND_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

WORKERS = env.int("HEADRACE_WORKERS", 4)
MEMORY_LIMIT_MB = env.int("HEADRACE_MEMORY_MB", 512)
SHUTDOWN_SECONDS = env.int("HEADRACE_SHUTDOWN_SECONDS", 5)
MOST_UPLOAD_BYTES = 1_000_000_000
DATA_UPLOAD_MAX_MEMORY_SIZE = 45_000_000  # A pasted document of the greatest size, whose line ends a browser doubles.
KEEP_DAYS = env.int("HEADRACE_KEEP_DAYS", 400)
KEEP_LOG_DAYS = env.int("HEADRACE_KEEP_LOG_DAYS", 90)

EMAIL_URL = env.str("EMAIL_URL", "")
DEFAULT_FROM_EMAIL = env.str("HEADRACE_MAIL_FROM", "Headrace <headrace@localhost>")
EMAIL_TIMEOUT = env.int("HEADRACE_MAIL_TIMEOUT_SECONDS", 20)  # For each answer of a mail server or a webhook.

INSTALLED_APPS = [
    "config",
    "notifications",
    "publishing",
    "groups",
    "streams.takeback",
    "streams.corrections",
    "streams.runs",
    "streams.definitions",
    "config.admin_app.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django_q",
    # Only the static files of the API's page. As apps, REST framework and drf-spectacular would load with every run.
    "drf_spectacular_sidecar",
    "ordered_model",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "config.security.policy.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "config.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "libraries": {"console": "streams.definitions.admin.tags"},
        },
    },
]

database: dict[str, Any]
if env.str("DATABASE_URL", ""):
    database = env.db_url("DATABASE_URL")
    if "postgresql" in database["ENGINE"]:
        database["OPTIONS"] = {"connect_timeout": 10, **database.get("OPTIONS", {})}
else:
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": private_file(HOME / "headrace.sqlite3")}
if "sqlite" in database["ENGINE"]:
    # A deferred transaction that turns into a write fails at once when another writes, whatever the timeout.
    database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
DATABASES = {"default": {**database, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

Q_CLUSTER = {
    # The queue of due schedule slots. Runs have a queue for each pool, and no pool's name holds a dot.
    "name": "headrace.clock",
    "orm": "default",
    "broker_class": "streams.runs.queue.Broker",
    # A message that comes again does no harm, as only one worker can claim its run. So a run may outlast `retry`.
    "timeout": None,
    "retry": 15,
    "ack_failures": True,
    "save_limit": -1,
    "bulk": 1,
    "poll": 0,
    "scheduler": False,
}
warnings.filterwarnings("ignore", "Retry and timeout are misconfigured")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["streams.definitions.api.protocol.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "streams.definitions.api.protocol.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "config.api.openapi.RouteSchema",
    "EXCEPTION_HANDLER": "streams.definitions.api.protocol.explain",
    "UNICODE_JSON": False,  # A rejected record may hold half a surrogate pair, which UTF-8 cannot.
}

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}"}
    for name in ("UserAttributeSimilarityValidator", "MinimumLengthValidator", "CommonPasswordValidator")
]
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"

USE_I18N = False
FORMAT_MODULE_PATH = "config.formats"
USE_TZ = True
TIME_ZONE = env.str("HEADRACE_TIME_ZONE", "UTC")

STATIC_URL = "/static/"
# Files are served from the packages that ship them, so there is nothing to collect.
WHITENOISE_USE_FINDERS = True

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
