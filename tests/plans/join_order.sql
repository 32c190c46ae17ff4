-- As written, the first join has no key.
CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
CREATE TABLE customers (id INT, name STRING, region INT) WITH ('path' = 'customers.csv');
CREATE TABLE payments (paid_for INT, ts BIGINT, WATERMARK FOR ts AS ts - 5) WITH ('path' = 'payments.csv');
SELECT c.name, p.ts FROM customers c, payments p, orders o WHERE o.customer = c.id AND p.paid_for = o.id;
