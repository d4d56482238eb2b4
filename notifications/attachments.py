"""The service's side of the `mail` target.

Its mails enter the outbox, attachments and all, in the transaction that records the intent, and are released in the
one that completes the commit. Each of those happens once, and the second needs nothing from the step's own disk.
"""

from collections.abc import Collection, Iterator
from typing import Any

from django.utils import timezone

from notifications import outbox
from notifications.audience import Audience
from notifications.models import Attachment, Message, NotificationGroup
from notifications.notices import Notice
from notifications.operations import allowed_domains, mail_targets
from streams.definitions import solutions
from streams.definitions.models import Solution
from streams.engine.contract import Json, StepFailure
from streams.engine.mail.addresses import domain_of
from streams.runs import stages, staging
from streams.runs.models import Stage
from streams.runs.staging import Load
from streams.runs.turn import Turn, storable

MOST_MAILS = 10_000
MOST_NAMED = 5


@staging.preparing.add
def _fail_before_the_work(turn: Turn, load: Load) -> None:
    for target in mail_targets(load.work.definition):
        if "notification_group" in target:
            _members(turn.run.solution_id, target)


@staging.intending.add
def _stage_mails(turn: Turn, load: Load) -> None:
    run, context = turn.run, load.work.context
    for target in mail_targets(load.work.definition):
        staged = load.outcome.staged.get(target["id"])
        mails = staged.plan["mails"] if staged else []
        members = _members(run.solution_id, target) if mails and "notification_group" in target else []
        _check_domains(run.solution_id, target, [address for mail in mails for address in mail["to"]])
        if (count := sum(len(members or mail["to"]) for mail in mails)) > MOST_MAILS:
            raise StepFailure(f'"{target["id"]}" would send {count:,} mails, and the limit is {MOST_MAILS:,}.')
        for mail in mails:
            content = (context.scratch / mail["file"]).read_bytes()
            attachment = Attachment.objects.create(solution_id=run.solution_id, name=mail["name"], content=content)
            subject = mail["subject"] or f"{turn.stream.name}: {mail['name']}"
            facts = [("Attachment", mail["name"]), ("Records", f"{mail['records']:,}")]
            notice = Notice(storable(subject), storable(mail["body"]), facts)
            fields = {"attachment": attachment, "run": run, "stage": context.stage_id, "state": Message.State.STAGED}
            Message.objects.bulk_create(
                outbox.draft(run.solution_id, subject, notice, **to, **fields)
                for to in members or [{"address": address} for address in mail["to"]]
            )


@stages.committed.add
def _release_mails(stage: Stage) -> None:
    if any(mail_targets(stage.definition)):
        staged, now = Message.objects.filter(state=Message.State.STAGED, stage=stage.pk), timezone.now()
        staged.update(state=Message.State.WAITING, created_at=now, next_try_at=now)


@solutions.before_delete.add
def _not_while_records_wait(solution: Solution) -> Iterator[str]:
    if Message.objects.unsent().filter(solution=solution, attachment__isnull=False).exists():
        yield f'The outbox holds records of "{solution}" that have not left. Wait for them, or discard them.'


def _members(solution_id: int, target: Json) -> list[dict[str, Any]]:
    name = target["notification_group"]
    about = f'"{target["id"]}" sends to the notification group "{name}", which'
    group = NotificationGroup.objects.filter(solution=solution_id, name=name).first()
    if group is None:
        raise StepFailure(f"{about} the solution does not have. Add it, or choose another.")
    members = [member for member in Audience(solution_id).members(group) if member.address]
    if not members:
        raise StepFailure(f"{about} reaches no mail address. Add one to it.")
    _check_domains(solution_id, target, [member.address for member in members])
    return [outbox.to(member) for member in members]


def _check_domains(solution_id: int, target: Json, addresses: Collection[str]) -> None:
    allowed = set(allowed_domains(solution_id))
    if forbidden := sorted({address for address in addresses if domain_of(address) not in allowed}):
        more = f" and {len(forbidden) - MOST_NAMED:,} more" if len(forbidden) > MOST_NAMED else ""
        raise StepFailure(
            f'"{target["id"]}" may not send records to {", ".join(forbidden[:MOST_NAMED])}{more}. The solution\'s '
            f"allowed domains are: {', '.join(sorted(allowed)) or 'none yet'}. Correct the address, or allow its "
            "domain under Mail domains on the solution's page."
        )
