-- Units of the currency for one euro.
CREATE TABLE rates (
    currency char(3),
    day      date,
    rate     numeric(10,4) NOT NULL CHECK (rate > 0),
    PRIMARY KEY (currency, day)
);

CREATE TABLE customers (
    customer_key integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id           integer NOT NULL,
    name         text NOT NULL,
    town         text,
    valid_from   date NOT NULL,
    valid_to     date,
    UNIQUE (id, valid_from)
);

CREATE TABLE products (
    sku  text PRIMARY KEY,
    name text NOT NULL
);

-- The two channels are intermediate tables, and are not loaded.
CREATE TABLE web (
    number      integer PRIMARY KEY,
    sold_at     timestamptz NOT NULL,
    customer_id integer,
    sku         text NOT NULL,
    amount      numeric(12,2) NOT NULL,
    currency    char(3) NOT NULL
);

CREATE TABLE till (
    number      integer PRIMARY KEY,
    sold_at     timestamptz NOT NULL,
    customer_id integer,
    sku         text NOT NULL,
    amount      numeric(12,2) NOT NULL,
    currency    char(3) NOT NULL
);

CREATE TABLE sales (
    channel      text,
    number       integer,
    sold_at      timestamptz NOT NULL,
    day          date NOT NULL,
    customer_key integer REFERENCES customers,
    product      text NOT NULL REFERENCES products,
    sku          text NOT NULL, -- as exported, also where the product is UNKNOWN
    amount       numeric(12,2) NOT NULL,
    currency     char(3) NOT NULL,
    amount_eur   numeric(12,2) NOT NULL,
    PRIMARY KEY (channel, number)
);

-- Every day from the first sale to the last. Only PostgreSQL gets this view.
CREATE VIEW dates AS
SELECT day::date, extract(year FROM day) AS year, extract(month FROM day) AS month, extract(isodow FROM day) AS weekday
FROM generate_series((SELECT min(day) FROM sales)::timestamp, (SELECT max(day) FROM sales), interval '1 day') AS day;

-- 1 for a customer's first order, in either channel.
CREATE VIEW order_ranks AS
SELECT s.channel, s.number, c.id AS customer_id, rank() OVER (PARTITION BY c.id ORDER BY s.sold_at) AS order_rank
FROM sales s JOIN customers c ON c.customer_key = s.customer_key;
