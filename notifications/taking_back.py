"""What taking back a step does to the mail that it sent."""

from django.utils import timezone

from notifications.delivery import in_flight
from notifications.models import Message, MessageQuerySet
from streams.takeback.footprints import Effect
from streams.takeback.kinds import Findings, describing, undoing
from streams.takeback.models import Trace
from streams.takeback.previewing import counted, listed


@describing.add
def _describe(trace: Trace, findings: Findings) -> None:
    if not _mails(trace):
        return
    messages, unsent = Message.objects.filter(stage=trace.stage), _unsent(trace)
    if count := unsent.count():
        findings.goes.append(f"{counted(count, 'mail')} still in the outbox.")
    sent = messages.exclude(pk__in=unsent).exclude(state=Message.State.DISCARDED).values_list("address", flat=True)
    if sent:
        findings.stays.append(f"{counted(len(sent), 'mail')} sent, to {listed(sorted(set(sent)))}.")
    elif not messages.exists():
        findings.stays.append("Its mail was sent, and is no longer in the outbox.")
    findings.doubles |= bool(sent) or not messages.exists()


@undoing.add
def _discard_unsent(trace: Trace, told: str) -> None:
    if _mails(trace):
        _unsent(trace).update(state=Message.State.DISCARDED, error=told)


def _mails(trace: Trace) -> bool:
    return any(output.effect == Effect.MAILED for output in trace.outputs)


def _unsent(trace: Trace) -> MessageQuerySet:
    return Message.objects.filter(stage=trace.stage).unsent().exclude(in_flight(timezone.now()))
