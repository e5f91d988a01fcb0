-- An in-memory database of 50,000 orders, with two indexes and a summary.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, cents INTEGER, note TEXT);
INSERT INTO orders
    SELECT value, 'customer ' || (value * 7919 % 997), value * 104729 % 50021, hex(zeroblob(40))
    FROM generate_series(1, 50000);
CREATE INDEX by_customer ON orders(customer);
CREATE INDEX by_amount ON orders(cents);
CREATE TABLE totals AS SELECT customer, sum(cents) AS cents FROM orders GROUP BY customer;
SELECT count(*) || ' customers' FROM totals;
