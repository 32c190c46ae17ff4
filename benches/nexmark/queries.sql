-- Nexmark's queries. Where DuckDB has no such window, a second text follows `-- batch`.

-- q0 every bid
SELECT auction, bidder, price, ts, extra FROM bid;

-- q1 prices in euros
SELECT auction, bidder, price * 0.908 AS euros, ts, extra FROM bid;

-- q2 bids on some auctions
SELECT auction, price FROM bid WHERE auction % 123 = 0;

-- q3 local sellers
SELECT p.name, p.city, p.state, a.id
FROM person p JOIN auction a ON a.seller = p.id
WHERE p.state IN ('or', 'id', 'ca') AND a.category = 10;

-- q4 mean closing price of a category
WITH closing AS (
  SELECT a.id, a.category, MAX(b.price) AS price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
  GROUP BY a.id, a.category
)
SELECT category, AVG(price) AS mean FROM closing GROUP BY category;

-- q5 hot items
SELECT auction, window_end, COUNT(*) AS bids
FROM HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
GROUP BY auction, window_end
QUALIFY RANK() OVER (PARTITION BY window_end ORDER BY COUNT(*) DESC) = 1;
-- batch
SELECT auction, time_bucket(INTERVAL 2 SECOND, ts) + to_seconds(2 * hops) AS window_end, COUNT(*) AS bids
FROM bid, range(1, 6) later(hops)
GROUP BY 1, 2
QUALIFY RANK() OVER (PARTITION BY window_end ORDER BY COUNT(*) DESC) = 1;

-- q6 mean of a seller's last ten closing prices
WITH closing AS (
  SELECT a.id, a.seller, a.expires, MAX(b.price) AS price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
  GROUP BY a.id, a.seller, a.expires
), latest AS (
  SELECT seller, price FROM closing QUALIFY ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id) <= 10
)
SELECT seller, AVG(price) AS mean FROM latest GROUP BY seller;

-- q7 highest bids
SELECT auction, bidder, price, ts, window_end
FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND)
QUALIFY RANK() OVER (PARTITION BY window_end ORDER BY price DESC) = 1;
-- batch
SELECT auction, bidder, price, ts, ten_seconds_end(ts) AS window_end FROM bid
QUALIFY price = MAX(price) OVER (PARTITION BY window_end);

-- q8 new people who sell
SELECT DISTINCT p.id, p.name, p.window_end
FROM TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND) p
JOIN TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND) a ON a.seller = p.id AND a.window_end = p.window_end;
-- batch
SELECT DISTINCT p.id, p.name, ten_seconds_end(p.ts) AS window_end
FROM person p JOIN auction a ON a.seller = p.id AND ten_seconds_end(a.ts) = ten_seconds_end(p.ts);

-- q9 winning bids
SELECT a.id, a.item_name, a.seller, a.category, b.bidder, b.price, b.ts
FROM auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
QUALIFY ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts, b.bidder) = 1;

-- q10 bids with their day and minute
SELECT auction, bidder, price, ts, extra, CAST(ts AS DATE) AS bid_day, DATE_FORMAT(ts, 'HH:mm') AS bid_minute FROM bid;

-- q11 sessions
SELECT bidder, window_start, window_end, COUNT(*) AS bids
FROM SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end;
-- batch
WITH marked AS (
  SELECT bidder, ts, COALESCE(ts - LAG(ts) OVER (PARTITION BY bidder ORDER BY ts) > INTERVAL 10 SECOND, TRUE) AS opens
  FROM bid
), numbered AS (SELECT *, SUM(opens::INT) OVER (PARTITION BY bidder ORDER BY ts) AS session FROM marked)
SELECT bidder, MIN(ts) AS window_start, MAX(ts) + INTERVAL 10 SECOND AS window_end, COUNT(*) AS bids
FROM numbered GROUP BY bidder, session;

-- q12 windows of arrival
SELECT bidder, window_end, COUNT(*) AS bids
FROM TUMBLE(TABLE bid, DESCRIPTOR(seen), INTERVAL '10' SECOND) GROUP BY bidder, window_end;
-- batch
SELECT bidder, ten_seconds_end(seen) AS window_end, COUNT(*) AS bids FROM bid GROUP BY 1, 2;

-- q13 a static table
SELECT auction, bidder, price, ts, label FROM bid JOIN labels ON code = auction % 10000;

-- q14 calculation
SELECT auction, bidder, price * 0.908 AS euros, ts, extra,
  CASE WHEN HOUR(ts) BETWEEN 8 AND 18 THEN 'day' WHEN HOUR(ts) IN (7, 19) THEN 'twilight' ELSE 'night' END AS period,
  LENGTH(extra) - LENGTH(REPLACE(extra, 'c', '')) AS cs
FROM bid WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000;

-- q15 a day's bidders
SELECT CAST(ts AS DATE) AS bid_day, {spread} FROM bid GROUP BY 1;

-- q16 a channel's bidders
SELECT channel, CAST(ts AS DATE) AS bid_day, MAX(DATE_FORMAT(ts, 'HH:mm')) AS latest, {spread} FROM bid GROUP BY 1, 2;

-- q17 an auction's prices
SELECT auction, CAST(ts AS DATE) AS bid_day, {counts},
  MIN(price) AS least, MAX(price) AS most, AVG(price) AS mean, SUM(price) AS total
FROM bid GROUP BY 1, 2;

-- q18 last bids
SELECT auction, bidder, price, ts FROM bid
QUALIFY ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY ts DESC, price DESC) = 1;

-- q19 an auction's top ten
SELECT auction, bidder, price, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, bidder) AS place FROM bid
QUALIFY place <= 10;

-- q20 bids with their auctions
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.ts, a.item_name, a.description, a.seller, a.expires
FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10;

-- q21 channel ids
SELECT * FROM (
  SELECT auction, bidder, price, channel,
    CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
    ELSE SPLIT_INDEX(SPLIT_INDEX(url, '&channel_id=', 1), '&', 0) END AS channel_id
  FROM bid
) WHERE channel_id IS NOT NULL;

-- q22 folders of URLs
SELECT auction, bidder, price, channel,
  SPLIT_INDEX(url, '/', 3) AS folder1, SPLIT_INDEX(url, '/', 4) AS folder2, SPLIT_INDEX(url, '/', 5) AS folder3
FROM bid;
