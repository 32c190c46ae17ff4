CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
SELECT customer, id FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY amount DESC) AS place FROM orders
) WHERE place <= 3;
