CREATE TABLE pedidos (
    pedido           integer PRIMARY KEY,
    criado_em        timestamptz NOT NULL,
    email            text,
    comprador        text,
    documento        text,  -- CPF or CNPJ; DNI or CUIT
    telefone         text,
    endereco         text,
    status_pedido    text,
    status_pagamento text,
    status_envio     text,
    subtotal         numeric(12,2),
    desconto         numeric(12,2),
    frete            numeric(12,2),
    total            numeric(12,2) NOT NULL,
    pago_em          date,
    enviado_em       date,
    rastreio         text
);

-- The export gives an item no number, and its SKU may be empty, so its name and price identify it.
CREATE TABLE itens (
    pedido     integer NOT NULL REFERENCES pedidos,
    produto    text NOT NULL,
    preco      numeric(12,2) NOT NULL,
    sku        text,
    quantidade integer NOT NULL,
    valor      numeric(14,2) NOT NULL,
    PRIMARY KEY (pedido, produto, preco)
);

-- Not loaded. It reports an order that has lost an item, as when two of its lines have one name and price.
CREATE TABLE somas (
    pedido   integer PRIMARY KEY,
    itens    numeric(14,2),
    subtotal numeric(12,2),
    CONSTRAINT itens_cobrem_o_subtotal CHECK (itens >= subtotal)
);
