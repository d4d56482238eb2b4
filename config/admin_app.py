from django.contrib.admin.apps import SimpleAdminConfig


class AdminConfig(SimpleAdminConfig):
    """The admin modules load with the URLs, so that commands and workers do not pay for them."""

    default_site = "config.site.Site"
