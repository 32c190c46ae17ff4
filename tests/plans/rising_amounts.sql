CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
SELECT * FROM orders MATCH_RECOGNIZE (
  PARTITION BY customer ORDER BY ts MEASURES LAST(up.amount) AS peak
  PATTERN (low up+ down) DEFINE up AS amount > PREV(amount), down AS amount < PREV(amount)
);
