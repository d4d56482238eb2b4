"""The names that people give to solutions, streams, groups and connections."""

import unicodedata
from collections.abc import Callable
from itertools import count

from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import LONGEST_NAME, Job


def clean_name(name: object, place: str = "name") -> str:
    if not isinstance(name, str) or not name.strip():
        raise Invalid.at(place, "A name is required, as text.")
    if len(name) > LONGEST_NAME:
        raise Invalid.at(place, f"A name has at most {LONGEST_NAME} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise Invalid.at(place, "A name cannot hold line breaks or other control characters.")
    return name.strip()


def free_job_name(name: object, solution_id: int, job: Job | None = None) -> str:
    name = clean_name(name)
    holder = Job.objects.filter(solution=solution_id, name=name).values_list("pk", "kind").first()
    if holder and (job is None or holder[0] != job.pk):
        raise Refused(f'The solution already has a {holder[1]} named "{name}". Choose another name.')
    return name


def copy_name(name: str, taken: Callable[[str], bool]) -> str:
    suffixes = (f" ({number})" for number in count(2))
    candidates = (name[: LONGEST_NAME - len(suffix)] + suffix for suffix in suffixes)
    return next(candidate for candidate in candidates if not taken(candidate))
