from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "streams.runs"
    verbose_name = "Operations"

    def ready(self) -> None:
        from streams.runs import command_step, definition_rules, periods, pipeline_step  # noqa: F401
        from streams.runs.schedules import section  # noqa: F401
