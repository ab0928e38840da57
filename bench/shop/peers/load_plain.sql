-- The plain load: psql's \copy into the tables of ddl.sql, in one transaction.
BEGIN;
\i ddl.sql
\copy dim_cliente FROM 'data/processed/dim_cliente.csv' (FORMAT csv, HEADER)
\copy dim_produto FROM 'data/processed/dim_produto.csv' (FORMAT csv, HEADER)
\copy fato_vendas FROM 'data/processed/fato_vendas.csv' (FORMAT csv, HEADER)
COMMIT;
