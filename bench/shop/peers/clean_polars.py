"""The workload's cleaning job in Polars, raw exports to processed files in one process.

Run in the project directory. It is given every file's dialect, encoding and formats, and a fixed
UTC offset.
"""

from pathlib import Path

import polars as pl
from polars import col

MONEY = pl.Decimal(12, 2)
TO_UTC = pl.duration(hours=3)


def scan_exports(pattern: str, is_legacy: bool) -> pl.LazyFrame:
    paths = sorted(Path("data/import_manual").glob(pattern))
    sources: list[bytes | Path] = [path.read_bytes().decode("cp1252").encode() if is_legacy else path for path in paths]
    return pl.concat(pl.scan_csv(s, separator=";" if is_legacy else ",", infer_schema=False) for s in sources)


def parse_timestamp(name: str, is_legacy: bool) -> pl.Expr:
    time_format = "%d/%m/%Y %H:%M:%S" if is_legacy else "%Y-%m-%dT%H:%M:%S-03:00"
    return (col(name).str.to_datetime(time_format, strict=False, cache=False) + TO_UTC).alias("atualizado_em")


def remove_substrings(text: pl.Expr, *substrings: str) -> pl.Expr:
    for substring in substrings:
        text = text.str.replace_all(substring, "", literal=True)
    return text


def parse_legacy_money(text: pl.Expr) -> pl.Expr:
    return remove_substrings(text, ".").str.replace(",", ".", literal=True).cast(MONEY, strict=False)


def select_latest(frame: pl.LazyFrame, *key: str) -> pl.LazyFrame:
    return frame.filter(col("atualizado_em") == col("atualizado_em").max().over(*key))


def write_table(frame: pl.DataFrame, table: str) -> None:
    frame.write_csv(f"data/processed/{table}.csv", datetime_format="%Y-%m-%d %H:%M:%S+00")


clients = select_latest(
    pl.concat(
        [
            scan_exports("clientes*", True).select(
                remove_substrings(col("CPF/CNPJ"), ".", "-").alias("cpf"),
                col("Nome completo").alias("nome"),
                col("E-mail").alias("email"),
                col("Cidade").alias("cidade"),
                col("UF").alias("estado"),
                parse_timestamp("Última atualização", True),
            ),
            scan_exports("clients*", False).select(
                col("Tax ID").alias("cpf"),
                col("Full name").alias("nome"),
                col("E-mail").alias("email"),
                col("City").alias("cidade"),
                col("State").alias("estado"),
                parse_timestamp("Updated at", False),
            ),
        ]
    ).with_columns(col("email").str.to_lowercase(), col("estado").str.to_uppercase()),
    "cpf",
).collect()

products = select_latest(
    scan_exports("produtos*", True).select(
        col("SKU").str.to_uppercase().alias("sku"),
        col("Nome do produto").alias("nome"),
        col("Categoria").fill_null("Sem categoria").alias("categoria"),
        parse_legacy_money(remove_substrings(col("Preço"), "R$ ")).alias("preco"),
        parse_timestamp("Última atualização", True),
    ),
    "sku",
).collect()

sales = (
    pl.concat(
        [
            scan_exports("pedidos*", True).select(
                col("Número do Pedido").alias("pedido"),
                col("SKU").alias("sku"),
                remove_substrings(col("CPF/CNPJ"), ".", "-").alias("cpf"),
                col("Data").str.to_date("%d/%m/%Y", strict=False).alias("data_pedido"),
                col("Status").alias("status"),
                col("Qtd").alias("quantidade"),
                parse_legacy_money(col("Valor do Produto")).alias("preco_unitario"),
                parse_legacy_money(col("Desconto")).alias("desconto"),
                parse_timestamp("Última atualização", True),
            ),
            scan_exports("orders*", False).select(
                col("Order ID").alias("pedido"),
                col("SKU").alias("sku"),
                col("Tax ID").alias("cpf"),
                col("Order date").str.to_date("%Y-%m-%d", strict=False).alias("data_pedido"),
                col("Status").alias("status"),
                col("Quantity").alias("quantidade"),
                col("Unit price").cast(MONEY, strict=False).alias("preco_unitario"),
                col("Discount").cast(MONEY, strict=False).alias("desconto"),
                parse_timestamp("Updated at", False),
            ),
        ]
    )
    .with_columns(
        col("pedido").cast(pl.Int64, strict=False),
        col("sku").str.to_uppercase(),
        col("status").str.to_lowercase(),
        col("quantidade").cast(pl.Int32, strict=False),
        col("desconto").fill_null(0).cast(MONEY),
    )
    .with_columns(
        error=pl.when(col("data_pedido").is_null() | col("preco_unitario").is_null())
        .then(pl.lit("invalid"))
        .when(col("quantidade") <= 0)
        .then(pl.lit("check"))
        .when(~col("cpf").is_in(clients["cpf"].implode()) | ~col("sku").is_in(products["sku"].implode()))
        .then(pl.lit("foreign_key")),
    )
    .collect()
)

sales.filter(col("error").is_not_null()).write_csv("reports/rejected.csv")
write_table(clients, "dim_cliente")
write_table(products, "dim_produto")
write_table(
    select_latest(sales.lazy().filter(col("error").is_null()), "pedido", "sku")
    .select(
        "pedido",
        "sku",
        "cpf",
        "data_pedido",
        "status",
        "quantidade",
        "preco_unitario",
        "desconto",
        (col("quantidade") * col("preco_unitario") - col("desconto")).cast(pl.Decimal(14, 2)).alias("total"),
        "atualizado_em",
    )
    .collect(),
    "fato_vendas",
)
