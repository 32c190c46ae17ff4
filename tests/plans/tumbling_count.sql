CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
SELECT window_start, customer, COUNT(*) AS n
FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), 10) GROUP BY window_start, window_end, customer;
