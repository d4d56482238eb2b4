from django.apps import AppConfig


class CorrectionsConfig(AppConfig):
    name = "streams.corrections"
    verbose_name = "Data correction"

    def ready(self) -> None:
        from streams.corrections import definition_rules, loads, reprocessing  # noqa: F401
