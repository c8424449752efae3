"""Serves a shop's page eight times with Django's ORM, and prints the last five times in ms."""

import os
import time

import django
from django.conf import settings
from django.db import models, transaction

settings.configure(
    USE_TZ=True,
    TIME_ZONE="UTC",
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    },
)
django.setup()


class Product(models.Model):
    price = models.IntegerField()

    class Meta:
        app_label, db_table = "shop", "product"


class Basket(models.Model):
    items = models.IntegerField()

    class Meta:
        app_label, db_table = "shop", "basket"


def page():
    start = time.monotonic()
    for key in range(1, 10):
        Product.objects.get(pk=key)
    baskets = [Basket.objects.get(pk=key) for key in range(1, 6)]
    with transaction.atomic():
        for basket in baskets[:4]:
            basket.items += 1
            basket.save()
    return (time.monotonic() - start) * 1000


print(*[page() for _ in range(8)][3:])
