CREATE TABLE swipes (
  card STRING, station STRING, lat DOUBLE, lon DOUBLE, swiped BIGINT, reported BIGINT,
  ts AS TO_TIMESTAMP_LTZ(swiped, 0), seen AS TO_TIMESTAMP_LTZ(reported, 0),
  WATERMARK FOR ts AS ts - INTERVAL '6' HOUR
) WITH ('path' = 'swipes.csv', 'arrival' = 'seen');

-- Each swipe, with the time and the great-circle distance since its card's last.
CREATE VIEW legs AS
SELECT card, station, ts, swiped, (swiped - LAG(swiped) OVER w) / 3600e0 AS hours,
  7918 * ASIN(SQRT(POWER(SIN(RADIANS(lat - LAG(lat) OVER w) / 2), 2)
    + COS(RADIANS(lat)) * COS(RADIANS(LAG(lat) OVER w)) * POWER(SIN(RADIANS(lon - LAG(lon) OVER w) / 2), 2))) AS miles
FROM swipes
WINDOW w AS (PARTITION BY card ORDER BY ts);

SELECT card, station, swiped FROM legs WHERE hours < 25 AND miles > 500 * hours;
