CREATE TABLE sales (
    "CustomerID" integer NOT NULL,
    "Product"    text NOT NULL,
    "Month"      text,
    "Quantity"   integer,
    "Amount"     integer
);

-- The Qty_ and Amt_ columns are found in the data.
CREATE TABLE customer_totals (
    "CustomerID" integer PRIMARY KEY
);
