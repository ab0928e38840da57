CREATE TABLE orders (
    order_name         text PRIMARY KEY,
    email              text,
    created_at         timestamptz NOT NULL,
    paid_at            timestamptz,
    fulfilled_at       timestamptz,
    cancelled_at       timestamptz,
    financial_status   text,
    fulfillment_status text,
    accepts_marketing  boolean,
    currency           char(3),
    subtotal           numeric(12,2),
    shipping           numeric(12,2),
    taxes              numeric(12,2),
    discount_amount    numeric(12,2),
    refunded_amount    numeric(12,2),
    total              numeric(12,2) NOT NULL,
    discount_code      text,
    payment_method     text,
    shipping_method    text,
    shipping_name      text,
    shipping_city      text,
    shipping_zip       text,
    shipping_province  text,
    shipping_country   text
);

-- The export gives an item no number, and its SKU may be empty, so its name and price identify it.
CREATE TABLE order_items (
    order_name text NOT NULL REFERENCES orders,
    item_name  text NOT NULL,
    price      numeric(12,2) NOT NULL,
    sku        text,
    quantity   integer NOT NULL,
    discount   numeric(12,2),
    amount     numeric(14,2) NOT NULL,
    PRIMARY KEY (order_name, item_name, price)
);

-- Not loaded. It reports an order that has lost an item, as when two of its lines have one name and price.
CREATE TABLE order_sums (
    order_name text PRIMARY KEY,
    items      numeric(14,2),
    subtotal   numeric(12,2),
    CONSTRAINT items_cover_the_subtotal CHECK (items >= subtotal)
);
