"""Django's pages for users and user groups, with only the permissions that mean something here."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, Permission, User
from django.db.models import QuerySet
from django.http import HttpRequest

from streams.definitions.access import PERMISSIONS


class PermissionsField(forms.ModelMultipleChoiceField):
    def label_from_instance(self, permission: Any) -> str:
        return f"May {PERMISSIONS[permission.codename]}"


class PeopleAdmin(admin.ModelAdmin):
    """For superusers alone: whoever can set a password or a group can take anyone's rights."""

    filter_horizontal = ()

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_active and request.user.is_superuser

    has_add_permission = has_change_permission = has_delete_permission = has_module_permission = has_view_permission

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Their memberships and tokens go with them, though those pages offer nobody Django's own delete.
        listed, counts, _, protected = super().get_deleted_objects(objs, request)
        return listed, counts, set(), protected

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if not db_field.many_to_many:
            return super().formfield_for_dbfield(db_field, request, **kwargs)
        kwargs |= {"widget": forms.CheckboxSelectMultiple, "help_text": ""}
        if db_field.related_model is Permission:
            help_text = "All other rights come from roles, which are given under each solution's Members."
            kwargs |= {"form_class": PermissionsField, "queryset": _meaningful(), "help_text": help_text}
        return db_field.formfield(**kwargs)


def _meaningful() -> QuerySet[Permission]:
    return Permission.objects.filter(content_type__app_label="definitions", codename__in=PERMISSIONS)


admin.site.unregister([User, Group])


@admin.register(User)
class UserAdmin(PeopleAdmin, auth.UserAdmin):
    readonly_fields = ["last_login", "date_joined"]
    add_fieldsets = [(None, {"fields": ["username", "usable_password", "password1", "password2", "is_staff"]})]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"is_staff": True}


@admin.register(Group)
class GroupAdmin(PeopleAdmin, auth.GroupAdmin):
    pass
