from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView
from django_q import models as django_q

from config.health import healthz

admin.autodiscover()
# These pages would let staff run any Python function.
admin.site.unregister([django_q.Schedule, django_q.Success, django_q.Failure, django_q.OrmQ])

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("healthz", healthz, name="healthz"),
    path("admin/", admin.site.urls),
    path("", include("config.api.urls")),
]
