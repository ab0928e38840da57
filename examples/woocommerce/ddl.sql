CREATE TABLE products (
    id            bigint PRIMARY KEY,
    parent_id     bigint REFERENCES products,
    type          text NOT NULL,
    sku           text UNIQUE,
    gtin          text,
    name          text NOT NULL,
    status        text,
    description   text,
    categories    text,
    tags          text,
    availability  text,
    stock         integer,  -- NULL where it is not tracked, or is tracked on the parent
    weight_kg     numeric(10,3),
    regular_price numeric(12,2),
    sale_price    numeric(12,2),
    sale_starts   timestamp,
    sale_ends     timestamp
);
