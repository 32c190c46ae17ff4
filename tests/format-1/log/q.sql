CREATE TABLE names (k INT, name STRING) WITH ('path' = '-', 'format' = 'csv');
CREATE TABLE t (k INT, v INT) WITH ('connector' = 'socket', 'port' = '0', 'listen' = 'true', 'end-on-close' = 'true', 'format' = 'jsonl');
SELECT name, SUM(v) AS total FROM t JOIN names ON t.k = names.k GROUP BY name;
