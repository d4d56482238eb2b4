from notifications.admin import group_pages, outbox_pages, subscription_pages  # noqa: F401
