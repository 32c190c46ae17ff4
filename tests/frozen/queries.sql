-- The tables, then one query a line. `freeze.py` writes the files.
CREATE TABLE orders (id INT, shop STRING, amount DECIMAL(8, 2), weight DOUBLE, gift BOOLEAN, ts TIMESTAMP(3), seen TIMESTAMP(3), `day` AS CAST(ts AS DATE), WATERMARK FOR ts AS ts - INTERVAL '5' MINUTE) WITH ('path' = 'orders.csv', 'arrival' = 'seen');
CREATE TABLE payments (id INT, `method` STRING, paid DECIMAL(8, 2), ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' MINUTE) WITH ('path' = 'payments.jsonl');
CREATE TABLE shifts (shop STRING, clerk STRING, began TIMESTAMP, ended TIMESTAMP, WATERMARK FOR began AS began - INTERVAL '5' MINUTE) WITH ('path' = 'shifts.csv', 'valid.end' = 'ended');
CREATE TABLE rates (shop STRING PRIMARY KEY, rate DECIMAL(6, 3), ts TIMESTAMP, gone BOOLEAN, WATERMARK FOR ts AS ts - INTERVAL '5' MINUTE) WITH ('path' = 'rates.csv', 'tombstone' = 'gone');
CREATE TABLE stock (id INT PRIMARY KEY, shop STRING, units INT, ts TIMESTAMP METADATA FROM 'source.timestamp', WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE) WITH ('path' = 'stock.jsonl', 'format' = 'debezium-json');
CREATE TABLE offers (shop STRING, price DECIMAL(8, 2)) WITH ('path' = 'offers.changes');
CREATE TABLE shops (shop STRING, region STRING, opened DATE) WITH ('path' = 'shops.csv');

SELECT * FROM orders
SELECT id, UPPER(shop) || '!' AS loud, amount * 1.19 AS gross, weight / 3 AS third, `day` FROM orders WHERE gift OR amount > 20
SELECT id, CASE WHEN amount > 30 THEN 'big' WHEN amount IS NULL THEN NULL ELSE shop END AS size, seen - ts AS delay FROM orders
SELECT shop, COUNT(*) AS n, SUM(amount) AS total, AVG(weight) AS mean, MIN(ts) AS earliest, MAX(shop) AS name FROM orders GROUP BY shop
SELECT COUNT(*) AS n, COUNT(DISTINCT shop) AS shops, MEDIAN(amount) AS middle, STDDEV_POP(weight) AS spread FROM orders
SELECT gift, shop, SUM(amount) FILTER (WHERE weight > 1) AS heavy FROM orders GROUP BY gift, shop HAVING COUNT(*) > 1
SELECT shop, SUM(amount) > 50 AS is_busy FROM LIFETIME(TABLE orders, INTERVAL '10' MINUTE) GROUP BY shop
SELECT FLOOR(ts TO HOUR) AS `hour`, shop, MAX(amount) AS most FROM orders GROUP BY FLOOR(ts TO HOUR), shop
SELECT DISTINCT shop, gift FROM LIFETIME(TABLE orders, INTERVAL '7' MINUTE)
SELECT shop, COUNT(*) AS working FROM shifts GROUP BY shop
SELECT shop, SUM(price) AS total, MIN(price) AS least FROM offers GROUP BY shop
SELECT * FROM rates
SELECT shop, SUM(units) AS units FROM stock GROUP BY shop
SELECT * FROM DELETES(TABLE shifts)
SELECT shop, valid_start, valid_end FROM DELETES(TABLE offers)
SELECT * FROM ALTER_LIFETIME(TABLE shifts, valid_start - INTERVAL '2' MINUTE, INTERVAL '9' MINUTE)
SELECT * FROM SLICE(TABLE shifts, TIMESTAMP '2024-03-01 09:10:00', TIMESTAMP '2024-03-01 09:30:00')
SELECT shop, window_start, SUM(amount) AS total FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' MINUTE) GROUP BY shop, window_start, window_end
SELECT window_end, SUM(amount * 2 + 1) AS total FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' MINUTE) WHERE gift GROUP BY window_end
SELECT window_start, COUNT(*) AS n FROM TUMBLE(TABLE shifts, DESCRIPTOR(began), INTERVAL '15' MINUTE) GROUP BY window_start
SELECT shop, window_end, AVG(amount) AS mean FROM HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '5' MINUTE, INTERVAL '15' MINUTE) GROUP BY shop, window_end
SELECT window_end, COUNT(DISTINCT shop) AS shops FROM HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '5' MINUTE, INTERVAL '15' MINUTE) GROUP BY window_end
SELECT window_end, MAX(shop) AS name FROM HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '4' MINUTE, INTERVAL '10' MINUTE) GROUP BY window_end
SELECT window_end, SUM(amount) AS total FROM CUMULATE(TABLE orders, DESCRIPTOR(ts), INTERVAL '5' MINUTE, INTERVAL '20' MINUTE) GROUP BY window_start, window_end
SELECT window_start, SUM(amount) AS total FROM CALENDAR(TABLE orders, DESCRIPTOR(ts), 'day', 'Europe/Berlin') GROUP BY window_start
SELECT clerk, window_start, COUNT(*) AS n FROM WINDOWS(TABLE orders, DESCRIPTOR(ts), TABLE (SELECT clerk, began, ended FROM shifts), DESCRIPTOR(began, ended)) GROUP BY clerk, window_start
SELECT shop, window_start, window_end, SUM(amount) AS total FROM SESSION(TABLE orders PARTITION BY shop, DESCRIPTOR(ts), INTERVAL '4' MINUTE) GROUP BY shop, window_start, window_end
SELECT id, window_end FROM SESSION(TABLE orders PARTITION BY shop, DESCRIPTOR(ts), INTERVAL '4' MINUTE)
SELECT shop, window_start, COUNT(*) AS n FROM STAGGER(TABLE orders PARTITION BY shop, DESCRIPTOR(ts), INTERVAL '8' MINUTE) GROUP BY shop, window_start, window_end
SELECT shop, window_end, SUM(amount) AS total FROM COUNT_WINDOW(TABLE orders PARTITION BY shop, DESCRIPTOR(ts), 3, 2) GROUP BY shop, window_start, window_end, window_tie
SELECT window_start, MAX(n) AS most FROM TUMBLE(TABLE (SELECT shop, window_time AS t, COUNT(*) AS n FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '5' MINUTE) GROUP BY shop, window_time), DESCRIPTOR(t), INTERVAL '20' MINUTE) GROUP BY window_start
SELECT o.id, o.shop, p.`method`, o.amount - p.paid AS owed FROM orders o JOIN payments p ON o.id = p.id
SELECT o.id, region, opened FROM orders o JOIN shops USING (shop)
SELECT o.id, s.region FROM orders o LEFT JOIN shops s ON o.shop = s.shop AND s.region <> 'north'
SELECT o.id, clerk FROM LIFETIME(TABLE orders, INTERVAL '3' MINUTE) o FULL JOIN shifts s ON o.shop = s.shop
SELECT o.id, f.price FROM LIFETIME(TABLE orders, INTERVAL '3' MINUTE) o RIGHT JOIN offers f ON o.shop = f.shop AND f.price < o.amount
SELECT o.id, p.paid FROM orders o JOIN payments p ON o.id = p.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '6' MINUTE
SELECT o.id, p.paid FROM orders o LEFT JOIN payments p ON o.id = p.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '3' MINUTE
SELECT o.id, p.`method`, s.region FROM orders o, shops s, payments p WHERE o.id = p.id AND o.shop = s.shop AND s.region = 'south'
SELECT a.id, b.`method`, c.shop FROM orders a, payments b, orders c WHERE a.id = c.id AND b.id = c.id
SELECT s.region, p.`method`, COUNT(*) AS n FROM shops s, payments p, orders o WHERE o.id = p.id AND o.shop = s.shop GROUP BY s.region, p.`method`
SELECT x.shop, SUM(x.amount) AS total FROM (SELECT o.*, p.`method`, p.paid FROM orders o JOIN payments p ON o.id = p.id) x GROUP BY x.shop
SELECT id FROM (SELECT id, shop, SUM(amount) AS total, MAX(weight) AS most FROM orders GROUP BY id, shop) WHERE total > 10
SELECT o.id, o.amount * r.rate AS converted FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.ts AS r ON o.shop = r.shop
SELECT o.id, r.rate FROM orders o LEFT JOIN rates FOR SYSTEM_TIME AS OF o.ts - INTERVAL '2' MINUTE AS r ON o.shop = r.shop
SELECT id FROM orders o WHERE EXISTS (SELECT 1 FROM payments p WHERE p.id = o.id AND p.`method` = 'card')
SELECT id FROM orders o WHERE NOT EXISTS (SELECT 1 FROM payments p WHERE p.id = o.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '3' MINUTE)
SELECT id FROM orders WHERE shop IN (SELECT shop FROM shifts)
SELECT id FROM LIFETIME(TABLE orders, INTERVAL '5' MINUTE) WHERE shop NOT IN (SELECT shop FROM offers)
SELECT id, amount FROM LIFETIME(TABLE orders, INTERVAL '5' MINUTE) WHERE amount > (SELECT AVG(price) FROM offers)
SELECT shop, (SELECT MAX(amount) FROM orders o WHERE o.shop = s.shop) AS most FROM shops s
SELECT id, CASE WHEN gift THEN (SELECT MIN(paid) FROM payments p WHERE p.id = o.id) END AS paid FROM orders o
SELECT shop FROM shifts UNION SELECT shop FROM offers
SELECT shop, amount FROM orders UNION ALL SELECT shop, price FROM offers
SELECT shop FROM LIFETIME(TABLE orders, INTERVAL '6' MINUTE) EXCEPT ALL SELECT shop FROM shifts
SELECT shop FROM offers INTERSECT SELECT shop FROM shifts
WITH totals AS (SELECT shop, SUM(amount) AS total FROM orders GROUP BY shop) SELECT a.shop FROM totals a WHERE total = (SELECT MAX(total) FROM totals)
SELECT * FROM (SELECT shop, id, amount, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY amount DESC) AS n FROM orders) WHERE n <= 2
SELECT shop, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY ts DESC) AS n FROM orders) WHERE n = 1
SELECT clerk FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY began) AS n FROM shifts) WHERE n = 1
SELECT id, DENSE_RANK() OVER (PARTITION BY gift ORDER BY ts) AS n FROM orders
SELECT shop, price FROM offers QUALIFY RANK() OVER (ORDER BY price) <= 3
SELECT shop, amount FROM orders ORDER BY amount DESC, id LIMIT 3 OFFSET 1
SELECT id, LAG(shop) OVER w AS earlier, LEAD(amount) OVER w AS later FROM orders WINDOW w AS (PARTITION BY gift ORDER BY ts)
SELECT id, SUM(amount) OVER (PARTITION BY shop ORDER BY ts RANGE BETWEEN INTERVAL '10' MINUTE PRECEDING AND CURRENT ROW) AS recent FROM orders
SELECT clerk, COUNT(*) OVER (ORDER BY began ROWS 2 PRECEDING) AS n, FIRST_VALUE(shop) OVER (ORDER BY began) AS opening FROM shifts
SELECT shop, SUM(price) OVER (PARTITION BY shop ORDER BY price) AS running FROM offers
SELECT * FROM orders MATCH_RECOGNIZE (PARTITION BY shop ORDER BY ts MEASURES a.amount AS high, LAST(b.amount) AS low, c.ts AS turned PATTERN (a b+ c) WITHIN INTERVAL '30' MINUTE DEFINE b AS amount < PREV(amount), c AS amount > PREV(amount))
SELECT window_start, SUM(rate) AS total FROM TUMBLE(TABLE INSERTS(TABLE rates), DESCRIPTOR(ts), INTERVAL '20' MINUTE) GROUP BY window_start
SELECT window_start, SUM(rate) AS total FROM TUMBLE(TABLE rates, DESCRIPTOR(ts), INTERVAL '20' MINUTE) GROUP BY window_start
SELECT id, SUM(units) OVER (ORDER BY ts) AS running FROM stock
SELECT clerk, o.id FROM shifts s LEFT JOIN orders o ON o.shop = s.shop AND o.ts BETWEEN s.began AND s.began + INTERVAL '12' MINUTE
