CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
SELECT id, SUM(amount) OVER (PARTITION BY customer ORDER BY ts ROWS 2 PRECEDING) AS recent FROM orders;
