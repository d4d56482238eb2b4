"""A preview and a cursor as pages, REST and the command line show them."""

from streams.definitions.access import Actor
from streams.definitions.models import Role
from streams.engine.contract import Json
from streams.takeback.affected import Affected
from streams.takeback.cursors import Standing
from streams.takeback.kinds import Findings
from streams.takeback.previewing import Preview


def preview_json(preview: Preview, by: Actor) -> Json:
    root = preview.plan.root
    return {
        **_step_json(root, preview),
        "deliveries": [{"name": name, "wrong": name in root.wrong} for name in root.trace.deliveries],
        "later": [_later_json(each, preview, by) for each in preview.plan.later],
    }


def cursor_json(standing: Standing) -> Json:
    stored = standing.stored
    return {
        "source": standing.source["id"],
        "column": stored.value.get("column", standing.source["cursor"]) if stored else standing.source["cursor"],
        "value": standing.value,
        "run": (stored.run_number or None) if stored else None,
        "at": stored.at if stored else None,
        "stale": standing.is_stale,
        "why_not_set": standing.why_not_set,
    }


def _step_json(affected: Affected, preview: Preview) -> Json:
    step, findings = affected.trace.step, preview.findings.get(affected, Findings())
    return {
        "step": step.pk,
        "run": step.run_id,
        "name": step.name,
        "business_date": step.run.business_date.isoformat(),
        "goes": findings.goes,
        "stays": findings.stays,
        "unavailable": findings.unavailable,
        "reloads": affected.reloads,
        "doubles": findings.doubles,
    }


def _later_json(affected: Affected, preview: Preview, by: Actor) -> Json:
    shown = {
        **_step_json(affected, preview),
        "why": affected.why,
        "taken": affected.taken,
        "required": affected.follows or affected.required,
        "obstacle": affected.obstacle,
        "waits_for": affected.waits_for,
    }
    if not by.may(Role.VIEWER, affected.trace.step.run.solution_id):
        shown |= {"name": "A step of another solution", "why": "", "waits_for": ""}
    return shown
