"""psycopg 3: prepared statements, pipeline mode, COPY and named cursors."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

INSERT = "INSERT INTO entry VALUES (current_setting('app.client')::int, %s)"


def work(client):
    with psycopg.connect(prepare_threshold=1) as connection:
        connection.execute("SELECT set_config('app.client', %s, false)", [str(client)])
        connection.commit()
        for n in range(8):
            connection.execute(INSERT, [-1])
            connection.rollback()
            connection.execute(INSERT, [n])
            connection.commit()
        with connection.pipeline():
            for n in range(8, 16):
                connection.execute(INSERT, [n])
                connection.commit()
        with connection.cursor().copy("COPY entry FROM STDIN") as copy:
            for n in range(16, 20):
                copy.write_row((client, n))
        with connection.cursor("mine") as cursor:
            cursor.execute("SELECT n FROM entry WHERE client = %s ORDER BY n", [client])
            assert [row[0] for row in cursor] == list(range(20))


with ThreadPoolExecutor(6) as threads:
    list(threads.map(work, range(6)))
