CREATE TABLE logins (
  customer BIGINT, country STRING, ts TIMESTAMP, seen TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '12' HOUR
) WITH ('path' = 'logins.csv', 'arrival' = 'seen');

CREATE TABLE withdrawals (
  customer BIGINT, country STRING, euros DECIMAL(8, 2), ts TIMESTAMP, seen TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '12' HOUR
) WITH ('path' = 'withdrawals.csv', 'arrival' = 'seen');

-- Each side lives for a day, so the two meet only if they are less than a day apart. INSERTS keeps the pairs.
SELECT * FROM INSERTS(TABLE (
  SELECT l.customer, l.country AS logged_in, w.country AS withdrew, w.euros
  FROM LIFETIME(TABLE logins, INTERVAL '1' DAY) l
  JOIN LIFETIME(TABLE withdrawals, INTERVAL '1' DAY) w ON l.customer = w.customer
  WHERE l.country <> w.country
));
