CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
SELECT customer, SUM(amount) AS total FROM LIFETIME(TABLE orders, 60) WHERE amount > 0 GROUP BY customer;
