-- One night of a tuned incremental script: DuckDB cleans only the new file.
-- Run in the project directory: duckdb < night_duckdb.sql
COPY (
    SELECT * FROM (
        SELECT try_cast("Order ID" AS bigint) pedido, upper(SKU) sku, "Tax ID" cpf,
               try_cast("Order date" AS date) data_pedido, lower(Status) status,
               try_cast(Quantity AS integer) quantidade,
               try_cast("Unit price" AS decimal(12, 2)) preco_unitario,
               coalesce(try_cast(Discount AS decimal(12, 2)), 0) desconto,
               quantidade * preco_unitario - desconto total,
               try_strptime("Updated at", '%Y-%m-%dT%H:%M:%S-03:00') + INTERVAL 3 HOUR atualizado_em
        FROM read_csv('next_night/orders_2025_01_01.csv', delim = ',', quote = '"', escape = '"',
                      header = true, all_varchar = true))
    WHERE data_pedido IS NOT NULL AND preco_unitario IS NOT NULL AND quantidade > 0
) TO 'reports/night.csv' (TIMESTAMPFORMAT '%Y-%m-%d %H:%M:%S+00');
