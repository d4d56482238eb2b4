from django.apps import AppConfig


class DefinitionsConfig(AppConfig):
    name = "streams.definitions"
    verbose_name = "Definitions"

    def ready(self) -> None:
        from streams.definitions import connection_section, stream_section  # noqa: F401
