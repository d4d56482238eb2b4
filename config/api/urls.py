from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import include, path, re_path
from django.utils.module_loading import autodiscover_modules
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from config.api.metrics import MEDIA_TYPE, metrics
from config.api.openapi import openapi_schema
from config.reference.schema import document_schema
from streams.definitions.api import connections, documents, people, solutions, streams  # noqa: F401
from streams.definitions.api.routing import Route, endpoint, url_patterns

autodiscover_modules("api")


@require_safe
def schema(request: HttpRequest) -> JsonResponse:
    return JsonResponse(openapi_schema())


@require_safe
def schema_of_document(request: HttpRequest) -> JsonResponse:
    return JsonResponse(document_schema(), content_type="application/schema+json")


@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")


@require_safe
def index(request: HttpRequest) -> JsonResponse:
    lists = [str(each.pattern) for each in own if str(each.pattern).count("/") == 1]
    return JsonResponse({each[:-1]: request.build_absolute_uri(each) for each in ["docs/", "schema/", *lists]})


@csrf_exempt
def unknown(request: HttpRequest) -> JsonResponse:
    # No redirect to the path with a slash: a client would follow that of a POST with a GET.
    advice = "They are listed at /api/docs/." if request.path.endswith("/") else "Every path ends with a slash."
    return JsonResponse({"detail": f"The API has no such path. {advice}"}, status=404)


own = list(url_patterns())
described = [path("api/", include(own))]
app_name = "api"
urlpatterns = [
    *described,
    path("api/", index, name="index"),
    path("api/schema/", schema, name="schema"),
    path("api/schema/document/", schema_of_document, name="document_schema"),
    path("api/docs/", docs, name="docs"),
    re_path(r"^api/", unknown, name="unknown"),
    path("metrics", endpoint({"GET": Route("GET", "metrics", metrics, gives=MEDIA_TYPE)}), name="metrics"),
]
