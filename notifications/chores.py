"""What the workers do for notifications. While there is nothing to do, each look is one read of an index."""

from notifications import announcing, delivery, folding, outbox, overdue
from streams.runs.chores import Chore, chores

CHORES = [
    Chore(announcing.announce, 1),
    Chore(folding.tell_counts, 5),
    Chore(overdue.remind, 10),
    Chore(delivery.send_mail, 1),
    Chore(delivery.send_posts, 1),
    Chore(outbox.prune, 3600),
]
chores.extend(CHORES)


def do_all_once() -> None:
    for chore in CHORES:
        chore.do()
