"""psycopg 3 at the console, with the BEGIN, DEALLOCATE and prepared statements that it sends unasked."""

import psycopg

with psycopg.connect(prepare_threshold=1) as connection:
    for binary in (False, True) * 3:
        totals = dict(connection.execute("SHOW TOTALS", binary=binary).fetchall())
        assert totals["total_query_count"] >= 0
    connection.rollback()
    print(connection.execute("SHOW DATABASES", binary=True).fetchone()[5])
