<?php

// PDO drops each statement with SQL DEALLOCATE, here inside the transaction that it belongs to.
$connections = array_map(fn() => new PDO('pgsql:'), range(0, 5));
foreach ($connections as $client => $connection) {
    $connection->exec("SET app.client = $client");
}
foreach (range(0, 19) as $n) {
    foreach (array_chunk($connections, 2) as $pair) {
        foreach ($pair as $connection) {
            $connection->beginTransaction();
            $connection->prepare("INSERT INTO entry VALUES (current_setting('app.client')::int, ?)")->execute([$n]);
        }
        foreach (array_reverse($pair) as $connection) {
            $connection->commit();
        }
    }
}
