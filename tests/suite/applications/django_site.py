"""Serves Django's admin for a new database in the working directory, on an ephemeral port."""

import os
import sys

import django
from django.conf import settings
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import call_command
from django.core.servers import basehttp
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.urls import path

settings.configure(
    SECRET_KEY="only-for-tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=[
        f"django.contrib.{name}"
        for name in ("admin", "auth", "contenttypes", "messages", "sessions", "staticfiles")
    ],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                    "django.template.context_processors.request",
                ]
            },
        }
    ],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": "application.db",
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 60},
        }
    },
    STATIC_URL="/static/",
    MEDIA_ROOT=os.path.abspath("uploads"),
)
django.setup()


# The models belong to an installed application, so they need no package of their own.
class Supplier(models.Model):
    name = models.CharField(max_length=80)

    class Meta:
        app_label = "auth"
        db_table = "supplier"
        ordering = ("name",)

    def __str__(self):
        return self.name


# No field is unique, so a repeated write shows as a second row.
class Invoice(models.Model):
    title = models.CharField(max_length=80)
    supplier = models.ForeignKey(Supplier, on_delete=models.PROTECT)
    amount = models.DecimalField(max_digits=9, decimal_places=2)
    scan = models.FileField()

    class Meta:
        app_label = "auth"
        db_table = "invoice"


admin.site.register(Supplier, search_fields=["name"])
admin.site.register(Invoice, autocomplete_fields=["supplier"], list_per_page=5)
urlpatterns = [path("admin/", admin.site.urls)]

call_command("migrate", verbosity=0)
with connection.schema_editor() as editor:
    editor.create_model(Supplier)
    editor.create_model(Invoice)
password, *supplier_names = sys.argv[1:]
get_user_model().objects.create_superuser("clerk", password=password)
Supplier.objects.bulk_create(Supplier(name=name) for name in supplier_names)

basehttp.run(
    "127.0.0.1",
    0,
    StaticFilesHandler(get_wsgi_application()),
    threading=True,
    on_bind=lambda port: print(f"http://127.0.0.1:{port}", file=sys.stderr),
)
