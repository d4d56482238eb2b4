"""Posts a message to a notification group's webhook. Its URL is a secret, so no reason repeats any of it."""

import html
from http import HTTPStatus
from urllib.parse import urlsplit

import httpx
from django.conf import settings

from notifications.delivery import Rejected, Undelivered, Unreachable
from notifications.models import Message
from notifications.notices import Notice
from streams.definitions.sealing import unseal
from streams.engine.contract import Json

TEAMS_DOMAINS = (".office.com", ".office365.us", ".logic.azure.com", ".logic.azure.us", ".powerplatform.com")
WORTH_ANOTHER_TRY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def send(message: Message) -> None:
    if not (message.group and message.group.sealed_webhook):
        raise Rejected("The webhook has been removed.")
    url = unseal(message.group.sealed_webhook)
    if url is None:
        raise Unreachable("The webhook was stored under another secret key. Bring that key back, or enter it again.")
    request: Json = {"json": payload(url, message), "headers": {"Idempotency-Key": message.key.hex}}
    try:
        with httpx.stream("POST", url, **request, timeout=settings.EMAIL_TIMEOUT, follow_redirects=False) as answer:
            status = answer.status_code
    except httpx.TimeoutException:
        raise Unreachable(f"The webhook gave no answer within {settings.EMAIL_TIMEOUT} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise Unreachable(f"The webhook could not be reached: {_cause(error)}.") from None
    answered = f"The webhook answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if status >= 500 or status in WORTH_ANOTHER_TRY:
        raise Undelivered(f"{answered}.")
    if status >= 300:
        raise Rejected(f"{answered}. {'A redirect is not followed. ' if status < 400 else ''}Check its URL.")


def payload(url: str, message: Message) -> Json:
    notice = Notice(**message.notice)
    lines = [message.subject, *filter(None, [notice.text]), *(f"{label}: {value}" for label, value in notice.facts)]
    link = notice.path and settings.BASE_URL + notice.path
    return (_for_teams if (urlsplit(url).hostname or "").endswith(TEAMS_DOMAINS) else _for_slack)(lines, link)


def _for_slack(lines: list[str], link: str) -> Json:
    """Slack reads mentions and links only between angle brackets, and all else only as `mrkdwn`."""
    text = html.escape("\n".join(lines), quote=False)
    return {"text": f"{text}\n<{link}>" if link else text, "mrkdwn": False, "unfurl_links": False}


def _for_teams(lines: list[str], link: str) -> Json:
    """A TextRun is the one kind of text in an Adaptive Card that is not read as Markdown."""
    runs = [{"type": "TextRun", "text": line} for line in lines]
    runs[0]["weight"] = "Bolder"
    card = {
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [run]} for run in runs],
        "actions": [{"type": "Action.OpenUrl", "title": "Open in Headrace", "url": link}] if link else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _cause(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    return str(getattr(cause, "reason", None) or getattr(cause, "strerror", None) or "no valid HTTP answer came")
