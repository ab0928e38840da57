-- Syntax of PostgreSQL 16 to 18.
CREATE EXTENSION btree_gist;
CREATE TABLE rooms (id int, valid daterange, rate int, PRIMARY KEY (id, valid WITHOUT OVERLAPS));
CREATE TABLE bookings (
    id int PRIMARY KEY,
    room int,
    period daterange,
    FOREIGN KEY (room, PERIOD period) REFERENCES rooms (id, PERIOD valid)
);
CREATE TABLE items (
    id int CONSTRAINT id_required NOT NULL PRIMARY KEY,
    token uuid NOT NULL DEFAULT uuidv7(),
    price int CHECK (price > 0) NOT ENFORCED,
    doubled int GENERATED ALWAYS AS (price * 2),
    tripled int GENERATED ALWAYS AS (price * 3) VIRTUAL NOT NULL,
    booking int REFERENCES bookings DEFERRABLE NOT ENFORCED,
    enforced boolean CHECK (NOT enforced) ENFORCED,
    document text CONSTRAINT is_object CHECK (document IS JSON OBJECT WITH UNIQUE KEYS),
    summary text DEFAULT JSON_OBJECT('a': 1 RETURNING text),
    name text,
    CONSTRAINT price_required NOT NULL price
);
ALTER TABLE items ADD CONSTRAINT name_required NOT NULL name NOT VALID;
CREATE INDEX items_size ON items ((JSON_VALUE(document::jsonb, '$.size' RETURNING int))) WHERE document IS NOT JSON ARRAY;
CREATE VIEW sizes AS SELECT id, size FROM items, JSON_TABLE(document::jsonb, '$' COLUMNS (size int PATH '$.size')) AS j;
CREATE VIEW objects AS SELECT JSON_OBJECT('id': id) AS object, now() AT LOCAL AS local_time FROM items;
CREATE VIEW item_count AS SELECT count(*) FROM (SELECT id FROM items);
CREATE FUNCTION list_items() RETURNS json RETURN JSON_ARRAY(SELECT id FROM items);
