CREATE TABLE orders (id INT, customer INT, amount INT, note STRING, ts BIGINT, WATERMARK FOR ts AS ts - 5)
WITH ('path' = 'orders.csv');
CREATE TABLE payments (paid_for INT, ts BIGINT, WATERMARK FOR ts AS ts - 5) WITH ('path' = 'payments.csv');
SELECT id FROM orders o
WHERE NOT EXISTS (SELECT 1 FROM payments p WHERE p.paid_for = o.id AND p.ts BETWEEN o.ts AND o.ts + 30);
