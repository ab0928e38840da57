-- NOT NULL drops the incomplete rows. There is no key, since an order may list one product twice.
CREATE TABLE sales (
    "Order ID"         integer NOT NULL,
    "Product"          text NOT NULL,
    "Quantity Ordered" integer NOT NULL,
    "Price Each"       numeric(10,2) NOT NULL,
    "Purchase Address" text NOT NULL,
    "Date"             date NOT NULL,
    "Time"             time NOT NULL,
    "Total Sales"      numeric(12,2) NOT NULL
);
