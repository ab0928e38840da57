-- The tuned first load: drops the keys, runs COPY FREEZE, then adds and validates the keys.
BEGIN;
SET LOCAL maintenance_work_mem = '256MB';
\i ddl.sql
ALTER TABLE fato_vendas DROP CONSTRAINT fato_vendas_pkey,
    DROP CONSTRAINT fato_vendas_sku_fkey, DROP CONSTRAINT fato_vendas_cpf_fkey;
ALTER TABLE dim_cliente DROP CONSTRAINT dim_cliente_pkey;
ALTER TABLE dim_produto DROP CONSTRAINT dim_produto_pkey;
\copy dim_cliente FROM 'data/processed/dim_cliente.csv' (FORMAT csv, HEADER, FREEZE)
\copy dim_produto FROM 'data/processed/dim_produto.csv' (FORMAT csv, HEADER, FREEZE)
\copy fato_vendas FROM 'data/processed/fato_vendas.csv' (FORMAT csv, HEADER, FREEZE)
ALTER TABLE dim_cliente ADD PRIMARY KEY (cpf);
ALTER TABLE dim_produto ADD PRIMARY KEY (sku);
ALTER TABLE fato_vendas ADD PRIMARY KEY (pedido, sku),
    ADD FOREIGN KEY (sku) REFERENCES dim_produto, ADD FOREIGN KEY (cpf) REFERENCES dim_cliente;
COMMIT;
