CREATE TABLE person (
  id BIGINT, name STRING, email_address STRING, credit_card STRING, city STRING, state STRING, extra STRING,
  ts TIMESTAMP, seen TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '100' MILLISECOND
) WITH ('path' = 'person.csv', 'arrival' = 'seen');

CREATE TABLE auction (
  id BIGINT, item_name STRING, description STRING, initial_bid BIGINT, reserve BIGINT, expires TIMESTAMP,
  seller BIGINT, category BIGINT, extra STRING,
  ts TIMESTAMP, seen TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '100' MILLISECOND
) WITH ('path' = 'auction.csv', 'arrival' = 'seen');

CREATE TABLE bid (
  auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, extra STRING,
  ts TIMESTAMP, seen TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '100' MILLISECOND
) WITH ('path' = 'bid.csv', 'arrival' = 'seen');

CREATE TABLE labels (code BIGINT, label STRING) WITH ('path' = 'labels.csv');
