CREATE TABLE logins (
  customer BIGINT, country STRING, ts TIMESTAMP, seen TIMESTAMP,
  PRIMARY KEY (customer) NOT ENFORCED,
  WATERMARK FOR ts AS ts - INTERVAL '12' HOUR
) WITH ('path' = 'logins.csv', 'arrival' = 'seen');

CREATE TABLE withdrawals (
  customer BIGINT, country STRING, euros DECIMAL(8, 2), ts TIMESTAMP, seen TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '12' HOUR
) WITH ('path' = 'withdrawals.csv', 'arrival' = 'seen');

SELECT w.customer, l.country AS logged_in, w.country AS withdrew, w.euros
FROM withdrawals w JOIN logins FOR SYSTEM_TIME AS OF w.ts AS l ON l.customer = w.customer
WHERE l.country <> w.country;
