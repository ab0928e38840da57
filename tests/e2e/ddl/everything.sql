-- A made-up schema that uses most of what ddl.sql may hold. psql and load must make the same of it.
CREATE SCHEMA shop;
CREATE EXTENSION IF NOT EXISTS btree_gist;
CREATE TYPE state AS ENUM ('open', 'paid');
ALTER TYPE state ADD VALUE 'draft' BEFORE 'open';
CREATE DOMAIN postcode AS varchar(8) CHECK (VALUE ~ '^\d+$');
CREATE TYPE pair AS (low int, high int);
CREATE SEQUENCE ticket START 100;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.seen = now(); RETURN NEW; END $$;

CREATE TABLE buyers (
    id serial PRIMARY KEY,
    email text NOT NULL UNIQUE,
    "Home Town" varchar(40) COLLATE "C" DEFAULT 'none',
    code postcode,
    tags text[] DEFAULT '{}',
    span pair,
    seen timestamp(3) with time zone DEFAULT now(),
    gone int CHECK (gone > 0)
) WITH (fillfactor = 90);
ALTER TABLE buyers DROP COLUMN gone, ADD COLUMN score numeric(4, 1) DEFAULT -1 CHECK (score BETWEEN -1 AND 10);
ALTER SEQUENCE buyers_id_seq INCREMENT 5;
CREATE UNIQUE INDEX buyers_plain_email ON buyers (lower(email));
CREATE TRIGGER touched BEFORE UPDATE ON buyers FOR EACH ROW EXECUTE FUNCTION touch();
COMMENT ON COLUMN buyers.email IS 'it''s; unique';
ALTER TABLE buyers ENABLE ROW LEVEL SECURITY;
CREATE POLICY known ON buyers USING (score > 0);
CREATE FUNCTION best() RETURNS SETOF buyers LANGUAGE sql AS 'SELECT * FROM public.buyers';

CREATE TABLE visits (
    day date,
    buyer int REFERENCES buyers,
    units int CHECK (units > 0),
    PRIMARY KEY (day, buyer)
) PARTITION BY RANGE (day);
CREATE TABLE visits_2024 PARTITION OF visits FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TABLE visits_other PARTITION OF visits DEFAULT;
CREATE INDEX ON visits (units);

SET search_path = shop, public;
CREATE TYPE size AS ENUM ('S', 'L');
CREATE TABLE orders (
    id bigint GENERATED ALWAYS AS IDENTITY (START WITH 10),
    number int DEFAULT nextval('ticket'),
    buyer int,
    state state NOT NULL DEFAULT 'open' CHECK (state <> 'draft'),
    size size,
    units smallint CHECK (units IN (1, 2, 3)),
    twice int GENERATED ALWAYS AS (units * 2) STORED,
    during daterange,
    CONSTRAINT order_key PRIMARY KEY (id),
    UNIQUE NULLS NOT DISTINCT (number) INCLUDE (units) DEFERRABLE INITIALLY DEFERRED,
    FOREIGN KEY (buyer) REFERENCES buyers (id) MATCH FULL ON DELETE SET NULL ON UPDATE CASCADE DEFERRABLE,
    EXCLUDE USING gist (buyer WITH =, during WITH &&)
);
CREATE SEQUENCE spare OWNED BY orders.buyer START 3;
CREATE TABLE a_table_with_a_name_that_is_very_long_indeed_and_then_some (
    a_column_with_a_name_that_is_also_rather_long int UNIQUE CHECK (a_column_with_a_name_that_is_also_rather_long > 0)
);
CREATE VIEW paid AS SELECT id FROM orders WHERE state = 'paid';
CREATE MATERIALIZED VIEW totals AS SELECT buyer, count(*) FROM orders GROUP BY buyer;
CREATE UNIQUE INDEX ON totals (buyer);
