CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
SELECT window_end, SUM(amount) AS total
FROM HOP(TABLE orders, DESCRIPTOR(ts), 10, 60) GROUP BY window_start, window_end;
