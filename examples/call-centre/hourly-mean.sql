-- A call's begin is a version of it, and its end a tombstone. So neither order nor repeats matter.
CREATE TABLE calls (
  id INT, agent STRING, kind STRING, ts TIMESTAMP, seen TIMESTAMP, is_over AS kind = 'end',
  PRIMARY KEY (id) NOT ENFORCED,
  WATERMARK FOR ts AS ts - INTERVAL '4' HOUR
) WITH ('path' = 'events.csv', 'arrival' = 'seen', 'tombstone' = 'is_over');

CREATE VIEW finished AS
SELECT agent, valid_end AS ended, TIMESTAMPDIFF(SECOND, valid_start, valid_end) AS seconds FROM DELETES(TABLE calls);

SELECT agent, window_start, AVG(seconds) AS mean
FROM TUMBLE(TABLE finished, DESCRIPTOR(ended), INTERVAL '1' HOUR)
GROUP BY agent, window_start, window_end;
