-- No key: an order has many rows, and rows that are alike are all kept.
CREATE TABLE sales (
    order_id       integer,
    order_date     text,  -- an ISO date, or "unknown"
    customer_id    text,
    product        text,
    category       text,
    quantity       integer,
    unit_price     numeric(12,2),
    "Total Amount" numeric(14,2)
);
