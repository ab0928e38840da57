CREATE TABLE categories (
    category text PRIMARY KEY,
    english  text NOT NULL
);

CREATE TABLE products (
    product_id         char(32) PRIMARY KEY,
    category           text,
    category_english   text,
    name_length        integer,
    description_length integer,
    photos             smallint,
    weight_g           integer CHECK (weight_g >= 0),
    length_cm          integer,
    height_cm          integer,
    width_cm           integer
);

CREATE TABLE sellers (
    seller_id     char(32) PRIMARY KEY,
    zip_prefix    char(5) NOT NULL,
    city          text,
    city_as_typed text,
    state         char(2) NOT NULL
);
