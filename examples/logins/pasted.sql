-- As one would type it into two terminals: the query first, and then the rows.
CREATE TABLE logins (customer BIGINT NOT NULL, country STRING);
CREATE TABLE withdrawals (customer BIGINT NOT NULL, country VARCHAR, euros DECIMAL(8, 2));

CREATE STREAM suspects AS
SELECT l.customer, l.country, w.country, w.euros
FROM logins l JOIN withdrawals w ON l.customer = w.customer
WHERE l.country <> w.country;

SELECT * FROM suspects;

INSERT INTO logins VALUES (7, 'pt'), (8, 'se'), (8, 'se'), (9, 'jp');
INSERT INTO withdrawals VALUES (7, 'pt', 40), (7, 'br', 900), (8, 'no', 75.5), (9, 'jp', 15);
