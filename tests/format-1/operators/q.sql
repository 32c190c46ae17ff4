CREATE TABLE a (k INT, v INT, ts BIGINT, seen BIGINT, note STRING, WATERMARK FOR ts AS ts - 10)
WITH ('path' = 'a.csv', 'arrival' = 'seen', 'on-error' = 'skip');
CREATE TABLE latest (k INT PRIMARY KEY, v INT, ts BIGINT, seen BIGINT, WATERMARK FOR ts AS ts - 10)
WITH ('path' = 'a.csv', 'arrival' = 'seen', 'on-error' = 'skip');
CREATE TABLE b (k INT, w INT) WITH ('path' = 'b.changes');
CREATE VIEW sums AS SELECT k, SUM(w) + MAX(w) AS total, COUNT(DISTINCT w) AS kinds FROM b GROUP BY k;

CREATE TABLE joined (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'joined.changes');
INSERT INTO joined SELECT a.k, v, w FROM LIFETIME(TABLE a, 5) a LEFT JOIN b ON a.k = b.k;

CREATE TABLE totals (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'totals.csv', 'emit' = 'update');
INSERT INTO totals SELECT * FROM sums;

CREATE TABLE slower (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'slower.csv', 'emit' = 'complete', 'block' = '4');
INSERT INTO slower SELECT * FROM sums;

CREATE TABLE tumbled (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'tumbled.parquet', 'emit' = 'append');
INSERT INTO tumbled SELECT k, AVG(v * 0.5) + STDDEV_POP(v) + SUM(v * 1e0), MEDIAN(v) + PERCENTILE_DISC(0.3) WITHIN GROUP (ORDER BY v)
  FROM TUMBLE(TABLE a, DESCRIPTOR(ts), 10) GROUP BY k, window_end;

CREATE TABLE hopped (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'hopped/', 'format' = 'csv', 'roll-rows' = '9');
INSERT INTO hopped SELECT k, SUM(v), MIN(v) FROM HOP(TABLE a, DESCRIPTOR(ts), 5, 15) GROUP BY k, window_end;

CREATE TABLE slid (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'slid.csv', 'emit' = 'history');
INSERT INTO slid SELECT k, COUNT(DISTINCT v), COUNT(note) FROM HOP(TABLE a, DESCRIPTOR(ts), 5, 15) GROUP BY k, window_end;

CREATE TABLE sessions (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'sessions.csv', 'emit' = 'snapshot');
INSERT INTO sessions SELECT k, window_start, MAX(v) FROM SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), 3) GROUP BY k, window_start, window_end;

CREATE TABLE dips (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'dips.csv');
INSERT INTO dips SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES top.v AS high, SUM(down.v) AS low
  PATTERN (top down+ up) WITHIN 30 DEFINE down AS v < PREV(v), up AS v > PREV(v));

CREATE TABLE framed (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'framed.csv');
INSERT INTO framed SELECT k, LAG(v) OVER w + LEAD(v) OVER w, FIRST_VALUE(v) OVER w + SUM(v) OVER (w ROWS 2 PRECEDING)
  FROM a WINDOW w AS (PARTITION BY k ORDER BY ts);

CREATE TABLE ranked (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'ranked.csv');
INSERT INTO ranked SELECT k, v, ts FROM LIFETIME(TABLE a, 12) QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) <= 1;

CREATE TABLE unmatched (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'unmatched.csv');
INSERT INTO unmatched SELECT x.k, x.ts, y.ts FROM a x LEFT JOIN a y ON x.k = y.k AND y.ts BETWEEN x.ts + 1 AND x.ts + 2;

CREATE TABLE versions (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'versions.csv');
INSERT INTO versions SELECT a.k, a.v, l.v FROM a JOIN latest FOR SYSTEM_TIME AS OF a.ts AS l ON a.k = 1 - l.k;

CREATE TABLE counted (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'counted.csv');
INSERT INTO counted SELECT k, SUM(v), COUNT(*) FROM COUNT_WINDOW(TABLE a PARTITION BY k, DESCRIPTOR(ts), 3) GROUP BY k, window_start, window_end;

CREATE TABLE others (k INT, x DOUBLE, y DOUBLE) WITH ('path' = 'others.csv');
INSERT INTO others SELECT k, w, 0 FROM b EXCEPT ALL SELECT k, v, 0 FROM LIFETIME(TABLE a, 9);
