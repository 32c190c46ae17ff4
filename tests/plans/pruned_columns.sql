-- Nothing reads most of the view's columns, so the join does not hold them.
CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
CREATE TABLE customers (id INT, name STRING, region INT) WITH ('path' = 'customers.csv');
CREATE VIEW named AS SELECT o.*, c.name, o.id > 100 AS is_recent FROM orders o JOIN customers c ON o.customer = c.id;
SELECT name, amount FROM named;
