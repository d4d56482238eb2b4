from django.apps import AppConfig


class TakeBackConfig(AppConfig):
    name = "streams.takeback"
    verbose_name = "Take back"

    def ready(self) -> None:
        from streams.takeback import aside, reloading, tracing, undoing  # noqa: F401
