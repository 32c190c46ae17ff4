-- A call's begin is a version of it, and its end a tombstone. So neither order nor repeats matter.
CREATE TABLE calls (
  id INT, agent STRING, kind STRING, ts TIMESTAMP, seen TIMESTAMP, is_over AS kind = 'end',
  PRIMARY KEY (id) NOT ENFORCED,
  WATERMARK FOR ts AS ts - INTERVAL '4' HOUR
) WITH ('path' = 'events.csv', 'arrival' = 'seen', 'tombstone' = 'is_over');

SELECT agent, COUNT(*) AS calls FROM calls GROUP BY agent;
