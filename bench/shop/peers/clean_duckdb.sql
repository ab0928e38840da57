-- The workload's cleaning job in DuckDB, raw exports to processed files in one process.
-- Run in the project directory: duckdb < clean_duckdb.sql
-- It is given every file's dialect, encoding and formats, and a fixed UTC offset.
SET preserve_insertion_order = false;

CREATE MACRO read_legacy_export(path) AS TABLE
    FROM read_csv(path, delim = ';', quote = '"', escape = '"', encoding = 'latin-1',
                  header = true, all_varchar = true, filename = true);
CREATE MACRO read_current_export(path) AS TABLE
    FROM read_csv(path, delim = ',', quote = '"', escape = '"', header = true,
                  all_varchar = true, filename = true);
CREATE MACRO parse_legacy_time(t) AS try_strptime(t, '%d/%m/%Y %H:%M:%S') + INTERVAL 3 HOUR;
CREATE MACRO parse_current_time(t) AS try_strptime(t, '%Y-%m-%dT%H:%M:%S-03:00') + INTERVAL 3 HOUR;
CREATE MACRO parse_legacy_money(t) AS try_cast(replace(replace(t, '.', ''), ',', '.') AS decimal(12, 2));
CREATE MACRO strip_punctuation(t) AS replace(replace(t, '.', ''), '-', '');

CREATE TABLE dim_cliente AS
SELECT DISTINCT ON (cpf) * FROM (
    SELECT strip_punctuation("CPF/CNPJ") cpf, "Nome completo" nome, lower("E-mail") email, Cidade cidade,
           upper(UF) estado, parse_legacy_time("Última atualização") atualizado_em
    FROM read_legacy_export('data/import_manual/clientes*')
    UNION ALL
    SELECT "Tax ID", "Full name", lower("E-mail"), City, upper(State), parse_current_time("Updated at")
    FROM read_current_export('data/import_manual/clients*'))
ORDER BY atualizado_em DESC;

CREATE TABLE dim_produto AS
SELECT DISTINCT ON (sku) * FROM (
    SELECT upper(SKU) sku, "Nome do produto" nome, coalesce(Categoria, 'Sem categoria') categoria,
           parse_legacy_money(replace("Preço", 'R$ ', '')) preco, parse_legacy_time("Última atualização") atualizado_em
    FROM read_legacy_export('data/import_manual/produtos*'))
ORDER BY atualizado_em DESC;

CREATE TABLE sales AS
SELECT s.*, CASE WHEN data_pedido IS NULL OR preco_unitario IS NULL THEN 'invalid'
                 WHEN quantidade <= 0 THEN 'check'
                 WHEN c.cpf IS NULL OR p.sku IS NULL THEN 'foreign_key' END error_kind
FROM (
    SELECT try_cast("Número do Pedido" AS bigint) pedido, upper(SKU) sku, strip_punctuation("CPF/CNPJ") cpf,
           try_strptime(Data, '%d/%m/%Y')::date data_pedido, lower(Status) status,
           try_cast(Qtd AS integer) quantidade, parse_legacy_money("Valor do Produto") preco_unitario,
           coalesce(parse_legacy_money(Desconto), 0) desconto,
           parse_legacy_time("Última atualização") atualizado_em
    FROM read_legacy_export('data/import_manual/pedidos*')
    UNION ALL
    SELECT try_cast("Order ID" AS bigint), upper(SKU), "Tax ID", try_cast("Order date" AS date),
           lower(Status), try_cast(Quantity AS integer), try_cast("Unit price" AS decimal(12, 2)),
           coalesce(try_cast(Discount AS decimal(12, 2)), 0), parse_current_time("Updated at")
    FROM read_current_export('data/import_manual/orders*')) s
LEFT JOIN dim_cliente c USING (cpf) LEFT JOIN dim_produto p USING (sku);

COPY (FROM sales WHERE error_kind IS NOT NULL) TO 'reports/rejected.csv';
COPY dim_cliente TO 'data/processed/dim_cliente.csv' (TIMESTAMPFORMAT '%Y-%m-%d %H:%M:%S+00');
COPY dim_produto TO 'data/processed/dim_produto.csv' (TIMESTAMPFORMAT '%Y-%m-%d %H:%M:%S+00');
COPY (
    SELECT pedido, sku, cpf, data_pedido, status, quantidade, preco_unitario, desconto,
           quantidade * preco_unitario - desconto total, atualizado_em
    FROM sales WHERE rowid IN (
        SELECT arg_max(rowid, atualizado_em) FROM sales WHERE error_kind IS NULL GROUP BY pedido, sku)
) TO 'data/processed/fato_vendas.csv' (TIMESTAMPFORMAT '%Y-%m-%d %H:%M:%S+00');
