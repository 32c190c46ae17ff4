CREATE TABLE events (
  machine STRING, kind STRING, ts TIMESTAMP, seen TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '2' HOUR
) WITH ('path' = 'events.csv', 'arrival' = 'seen');

SELECT s.machine, i.ts AS installed, s.ts AS shut_down
FROM events i JOIN events s ON s.machine = i.machine AND s.ts > i.ts AND s.ts < i.ts + INTERVAL '12' HOUR
WHERE i.kind = 'install' AND s.kind = 'shutdown' AND NOT EXISTS (
  SELECT 1 FROM events r
  WHERE r.kind = 'restart' AND r.machine = s.machine AND r.ts > s.ts AND r.ts < s.ts + INTERVAL '5' MINUTE
);
