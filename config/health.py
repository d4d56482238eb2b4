from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from streams.runs.models import Worker


@never_cache
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        database, worker = True, Worker.objects.alive().exists()
    except (DatabaseError, InterfaceError):
        database = worker = False
    return JsonResponse({"database": database, "worker": worker}, status=200 if worker else 503)
