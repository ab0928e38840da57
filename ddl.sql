-- The warehouse of a small, made-up Brazilian shop. transform checks every row against this file.

CREATE TABLE dim_cliente (
    cpf              char(11) PRIMARY KEY,
    email            text,
    nome             text NOT NULL,
    data_nascimento  date,
    telefone_celular text,
    endereco         text,
    bairro           text,
    cidade           text,
    estado           char(2),
    cep              char(8),
    data_criacao     date
);

CREATE TABLE dim_produto (
    id_produto         bigint PRIMARY KEY,
    sku                text NOT NULL UNIQUE,
    sku_pai            text,
    nome               text NOT NULL,
    categoria          text,
    estoque_quantidade integer
);

-- One row per item. The valor_ columns and peso_real belong to the whole order, so each of its items repeats them.
CREATE TABLE fato_vendas (
    id                                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    pedido_numero                     integer NOT NULL,
    produto_id                        bigint NOT NULL REFERENCES dim_produto,
    cpf_cliente                       char(11) NOT NULL REFERENCES dim_cliente,
    data_criacao                      date,
    pedido_situacao                   text,
    produto_sku                       text,
    produto_nome                      text,
    quantidade                        integer CHECK (quantidade > 0),
    preco_venda                       numeric(12,2),
    preco_promocional                 numeric(12,2),
    preco_custo                       numeric(12,2),
    valor_subtotal                    numeric(12,2),
    valor_envio                       numeric(12,2),
    valor_desconto                    numeric(12,2),
    valor_total                       numeric(12,2),
    peso_real                         numeric(10,3),
    cliente_email                     text,
    pagamento_nome                    text,
    envio_nome                        text,
    endereco_entrega_nome             text,
    endereco_entrega_telefone_celular text,
    endereco_entrega_logradouro       text,
    endereco_entrega_numero           text,
    endereco_entrega_bairro           text,
    endereco_entrega_cidade           text,
    endereco_entrega_cep              char(8),
    UNIQUE (pedido_numero, produto_id)
);
