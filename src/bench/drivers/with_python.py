"""Times three kinds of request in one Python driver, with its defaults. Prints the median of each in ms, as JSON."""
import asyncio
import json
import os
import sys
import time
from statistics import median

READ, WRITE = "SELECT n FROM item WHERE id = {}", "UPDATE item SET n = n + 1 WHERE id = {}"


def timed(request):
    times = []
    for _ in range(8):
        start = time.monotonic()
        request()
        times.append((time.monotonic() - start) * 1000)
    return median(times[3:])


def psycopg():
    from psycopg import connect

    kept = connect()

    def fresh():
        with connect() as connection:
            connection.execute(READ.format("%s"), [1]).fetchone()

    return (
        fresh,
        lambda: (kept.execute(READ.format("%s"), [1]).fetchone(), kept.commit()),
        lambda: (kept.execute(WRITE.format("%s"), [1]), kept.commit()),
    )


def asyncpg():
    from asyncpg import connect, create_pool

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    pool = loop.run_until_complete(create_pool(min_size=1, max_size=1))

    async def fresh():
        connection = await connect()
        await connection.fetchval(READ.format("$1"), 1)
        await connection.close()

    async def write():
        async with pool.acquire() as connection, connection.transaction():
            await connection.execute(WRITE.format("$1"), 1)

    return [
        lambda request=request: loop.run_until_complete(request())
        for request in (fresh, lambda: pool.fetchval(READ.format("$1"), 1), write)
    ]


def django():
    from django.conf import settings

    settings.configure(
        USE_TZ=True,
        TIME_ZONE="UTC",
        DATABASES={
            "default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
        },
    )
    from django.db import connection, transaction

    def run(statement):
        with connection.cursor() as cursor:
            cursor.execute(statement.format("%s"), [1])

    def nested_write():
        with transaction.atomic(), transaction.atomic():
            run(WRITE)

    return lambda: (connection.close(), run(READ)), lambda: run(READ), nested_write


print(json.dumps([timed(request) for request in globals()[sys.argv[1]]()]))
