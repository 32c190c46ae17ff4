CREATE TABLE trades (symbol STRING, price INT) WITH ('path' = 'trades.changes', 'settled' = 'true');

CREATE VIEW averages AS SELECT symbol, AVG(price) AS average FROM LIFETIME(TABLE trades, 60) GROUP BY symbol;

CREATE TABLE alerts (symbol STRING, average DOUBLE) WITH ('consistency' = 'strong', 'emit' = 'append');
INSERT INTO alerts SELECT * FROM averages WHERE average > 120;

-- It names no level, so it takes that of the flags: middle, by default.
CREATE TABLE dashboard (symbol STRING, average DOUBLE) WITH ('path' = 'dashboard.changes');
INSERT INTO dashboard SELECT * FROM averages;
