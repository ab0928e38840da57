CREATE TABLE buyers (id integer PRIMARY KEY, name text NOT NULL, seen date);
CREATE TABLE prices (sku text PRIMARY KEY, price numeric(8, 2));
CREATE TABLE tips (buyer integer REFERENCES buyers, coins integer);
