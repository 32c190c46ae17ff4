-- Only the rows that reach the subquery give it values to cast.
CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
CREATE TABLE customers (id INT, name STRING, region INT) WITH ('path' = 'customers.csv');
SELECT CASE WHEN amount < 0 THEN (SELECT MAX(c.name) FROM customers c WHERE c.id = CAST(o.note AS INT)) END AS name
FROM orders o;
