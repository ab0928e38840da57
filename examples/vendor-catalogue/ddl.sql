-- The layout that the catalogue must arrive in.
CREATE TABLE catalogue (
    manufacturer_sku                    varchar(40) PRIMARY KEY,
    ean13                               char(13),
    weight                              numeric,
    length                              numeric,
    width                               numeric,
    height                              numeric,
    prop_65                             boolean,
    cost_price                          numeric(12,2),
    min_price                           numeric(12,2),
    made_to_order                       boolean,
    product__product_class__name        text,
    product__brand__name                text,
    product__title                      text,
    product__description                text,
    product__bullets__0                 text,
    product__bullets__1                 text,
    product__bullets__2                 text,
    product__bullets__3                 text,
    product__bullets__4                 text,
    product__bullets__5                 text,
    product__bullets__6                 text,
    product__configuration__codes       text,
    product__multipack_quantity         integer,
    product__country_of_origin__alpha_3 char(3),
    product__parent_sku                 varchar(40),
    attrib__arm_height                  numeric,
    attrib__assembly_required           boolean,
    attrib__back_material               text,
    attrib__blade_finish                text,
    attrib__bulb_included               text,
    attrib__bulb_type                   text,
    attrib__color                       text,
    attrib__cord_length                 numeric,
    attrib__design_id                   text,
    attrib__designer                    text,
    attrib__distressed_finish           text,
    attrib__fill                        text,
    attrib__finish                      text,
    attrib__frame_color                 text,
    attrib__hardwire                    text,
    attrib__kit                         text,
    attrib__leg_color                   text,
    attrib__leg_finish                  text,
    attrib__material                    text,
    attrib__number_bulbs                integer,
    attrib__orientation                 text,
    attrib__outdoor_safe                boolean,
    attrib__pile_height                 numeric,
    attrib__seat_depth                  numeric,
    attrib__seat_height                 numeric,
    attrib__seat_width                  numeric,
    attrib__shade                       text,
    attrib__size                        text,
    attrib__switch_type                 text,
    attrib__ul_certified                boolean,
    attrib__warranty_years              integer,
    attrib__wattage                     numeric,
    attrib__weave                       text,
    attrib__weight_capacity             numeric,
    boxes__0__weight                    numeric,
    boxes__0__length                    numeric,
    boxes__0__height                    numeric,
    boxes__0__width                     numeric,
    boxes__1__weight                    numeric,
    boxes__1__length                    numeric,
    boxes__1__height                    numeric,
    boxes__1__width                     numeric,
    boxes__2__weight                    numeric,
    boxes__2__length                    numeric,
    boxes__2__height                    numeric,
    boxes__2__width                     numeric,
    boxes__3__weight                    numeric,
    boxes__3__length                    numeric,
    boxes__3__height                    numeric,
    boxes__3__width                     numeric,
    product__styles                     text
);

-- What the vendor says that the layout has no place for, and what families and prop_65 are worked out from.
CREATE TABLE items (
    manufacturer_sku varchar(40) PRIMARY KEY,
    upc              text,
    created          date,
    msrp             numeric(12,2),
    voltage          numeric,
    family           text,
    materials        json
);

-- Two lists for you to edit, in data/import_manual.
CREATE TABLE country_aliases (
    alias   text PRIMARY KEY,
    alpha_3 char(3) NOT NULL
);

CREATE TABLE prop_65_chemicals (
    chemical text PRIMARY KEY
);

-- Steps on the way, which are not loaded.
CREATE TABLE families (
    family     text PRIMARY KEY,
    members    integer,
    padded_sku text
);

CREATE TABLE item_materials (
    manufacturer_sku varchar(40),
    material         text,
    listed           boolean,
    PRIMARY KEY (manufacturer_sku, material)
);

CREATE TABLE item_warnings (
    manufacturer_sku varchar(40) PRIMARY KEY,
    listed_materials integer
);
