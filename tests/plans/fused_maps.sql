CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
SELECT doubled + 1 AS odd FROM (SELECT positive * 2 AS doubled FROM (SELECT amount AS positive FROM orders WHERE amount > 0));
