"""Delimited text in many dialects, cleaned into a table with a key."""

import random
from itertools import chain, islice
from pathlib import Path

from data import (
    CITIES,
    CUSTOMER_COUNT,
    WORDS,
    Column,
    cycle_permutation,
    cycle_pool,
    format_csv_lines,
    generate_date,
    generate_price,
    generate_product,
    generate_timestamp,
    make_id_range,
    make_sales_columns,
    write_file,
)
from job import (
    EXPORT_DIRECTORY,
    Job,
    format_create_table,
    format_latest_query,
    format_read_csv,
    make_cleaning_job,
    make_keyed_job,
    register_scenario,
    write_export,
    write_project,
)

SALES_PATH = f"{EXPORT_DIRECTORY}/sales.csv"


@register_scenario()
def make_plain_job(directory: Path, row_count: int) -> Job:
    """Nine columns of UTF-8, with ids in order"""
    columns = make_sales_columns(make_id_range(row_count))
    return make_keyed_job(directory, columns, write_export(directory, "sales", columns))


@register_scenario()
def make_no_key_job(directory: Path, row_count: int) -> Job:
    """The same with no key, which DuckDB can stream"""
    columns = make_sales_columns(make_id_range(row_count))
    write_project(directory, format_create_table("sales", columns), {})
    return make_cleaning_job(directory, {"sales": f"FROM {write_export(directory, 'sales', columns)}"})


@register_scenario()
def make_quoted_job(directory: Path, row_count: int) -> Job:
    """Every cell quoted, some with commas and quotes inside"""
    names = cycle_pool(lambda rng: generate_product(rng) + rng.choice(["", "", ", boxed", ' 5"" wide']), 20_011)
    columns = make_sales_columns(make_id_range(row_count), Column("product", "text", names))
    write_file(directory / SALES_PATH, format_csv_lines(columns, cell_format='"%s"'))
    return make_keyed_job(directory, columns, format_read_csv(SALES_PATH, columns))


@register_scenario(scale_row_count=lambda row_count: row_count // 15)
def make_wide_job(directory: Path, row_count: int) -> Job:
    """150 columns"""
    generators = [
        ("integer", lambda rng: rng.randrange(100_000)),
        ("numeric(12,2)", generate_price),
        ("date", generate_date),
        ("text", lambda rng: rng.choice(["", *WORDS])),
    ]
    extra_columns = (
        Column(f"c{i}", generators[i % 4][0], cycle_pool(generators[i % 4][1], 500 + i)) for i in range(141)
    )
    columns = make_sales_columns(make_id_range(row_count), *extra_columns)
    return make_keyed_job(directory, columns, write_export(directory, "sales", columns))


@register_scenario(scale_row_count=lambda row_count: row_count // 10)
def make_long_text_job(directory: Path, row_count: int) -> Job:
    """Descriptions of about 1,300 bytes, with commas, quotes and line breaks"""

    def generate_description(rng: random.Random) -> str:
        parts = (
            generate_product(rng) + rng.choice([" ", " ", ", ", ". ", '"" ', ".\n"])
            for _ in range(rng.randint(10, 130))
        )
        return f'"{"".join(parts)}end"'

    columns = make_sales_columns(
        make_id_range(row_count), Column("description", "text", cycle_pool(generate_description, 1009))
    )
    return make_keyed_job(directory, columns, write_export(directory, "sales", columns))


@register_scenario()
def make_long_keys_job(directory: Path, row_count: int) -> Job:
    """Text keys of 90 bytes that share a prefix, in random order"""
    prefix = "https://shop.example/catalogue/home-and-garden/kitchen/utensils/products/item/"
    columns = make_sales_columns(
        [], Column("id", "text", (f"{prefix}{n:012}" for n in islice(cycle_permutation(row_count), row_count)))
    )
    return make_keyed_job(directory, columns, write_export(directory, "sales", columns))


@register_scenario()
def make_spelled_job(directory: Path, row_count: int) -> Job:
    """Month names, AM and PM, currency signs and thousands separators"""
    columns = make_sales_columns(
        make_id_range(row_count),
        Column("price", "numeric(12,2)", cycle_pool(lambda rng: f'"${float(generate_price(rng)):,.2f}"', 30_011)),
        Column("ordered_on", "date", cycle_pool(lambda rng: f'"{generate_timestamp(rng):%B %d, %Y}"', 10_039)),
        Column(
            "updated_at", "timestamp", cycle_pool(lambda rng: f"{generate_timestamp(rng):%d %b %Y %I:%M %p}", 20_021)
        ),
    )
    return make_keyed_job(
        directory,
        columns,
        f"""(SELECT * REPLACE (
        replace(replace(price, '$', ''), ',', '')::numeric(12,2) AS price,
        strptime(ordered_on, '%B %d, %Y')::date AS ordered_on, strptime(updated_at, '%d %b %Y %I:%M %p') AS updated_at)
        FROM {write_export(directory, "sales", columns, text_columns=["price", "ordered_on", "updated_at"])})""",
    )


@register_scenario()
def make_windows_1252_job(directory: Path, row_count: int) -> Job:
    """Windows-1252, semicolons, comma decimals and day-first dates"""
    columns = make_sales_columns(
        make_id_range(row_count),
        Column("price", "numeric(12,2)", cycle_pool(lambda rng: generate_price(rng).replace(".", ","), 30_011)),
        Column("ordered_on", "date", cycle_pool(lambda rng: f"{generate_timestamp(rng):%d/%m/%Y}", 10_039)),
    )
    write_file(directory / SALES_PATH, format_csv_lines(columns, ";"), "cp1252")
    options = "delim = ';', encoding = 'latin-1', decimal_separator = ',', dateformat = '%d/%m/%Y'"
    return make_keyed_job(directory, columns, format_read_csv(SALES_PATH, columns, options))


@register_scenario()
def make_utf_16_job(directory: Path, row_count: int) -> Job:
    """UTF-16 with tabs, as Excel saves Unicode text"""
    columns = make_sales_columns(make_id_range(row_count))
    write_file(directory / SALES_PATH, format_csv_lines(columns, "\t"), "utf-16")
    return make_keyed_job(directory, columns, format_read_csv(SALES_PATH, columns, "delim = '\t', encoding = 'utf-16'"))


@register_scenario()
def make_duplicates_job(directory: Path, row_count: int) -> Job:
    """Twenty versions of each key"""
    columns = make_sales_columns(islice(cycle_permutation(row_count // 20), row_count))
    return make_keyed_job(directory, columns, write_export(directory, "sales", columns))


@register_scenario()
def make_rejected_job(directory: Path, row_count: int) -> Job:
    """Half the rows rejected, for a word in a number or a failed CHECK"""
    quantities = cycle_pool(lambda rng: rng.choice([rng.randint(1, 24), rng.randint(1, 24), -1, "many"]), 10_037)
    columns = make_sales_columns(make_id_range(row_count), Column("quantity", "integer", quantities))
    write_project(
        directory,
        format_create_table("sales", columns, "PRIMARY KEY (id)", "CHECK (quantity > 0)"),
        {"sales": "[table]\nlatest = updated_at"},
        "max_rejected = 90%",
    )
    validity_condition = "coalesce(try_cast(quantity AS integer) > 0, false)"
    return make_cleaning_job(
        directory,
        {"sales": format_latest_query(validity_condition)},
        f"CREATE TABLE staged AS FROM {write_export(directory, 'sales', columns, text_columns=['quantity'])};",
        findings_query=f"FROM staged WHERE NOT {validity_condition}",
    )


@register_scenario()
def make_foreign_key_job(directory: Path, row_count: int) -> Job:
    """A parent table, with one orphan in a hundred rows"""
    parents = [
        Column("id", "integer", make_id_range(CUSTOMER_COUNT * 99 // 100)),
        Column("city", "text", cycle_pool(lambda rng: rng.choice(CITIES), 1009)),
    ]
    columns = make_sales_columns(make_id_range(row_count))
    write_project(
        directory,
        format_create_table("customers", parents, "PRIMARY KEY (id)")
        + format_create_table("sales", columns, "PRIMARY KEY (id)", "FOREIGN KEY (customer) REFERENCES customers"),
        {"sales": "[table]\nlatest = updated_at"},
    )
    parent_condition = "customer IN (SELECT id FROM customers)"
    return make_cleaning_job(
        directory,
        {"customers": "FROM customers", "sales": format_latest_query(parent_condition)},
        f"""
        CREATE TABLE customers AS SELECT DISTINCT ON (id) * FROM {write_export(directory, "customers", parents)};
        CREATE TABLE staged AS FROM {write_export(directory, "sales", columns)};""",
        findings_query=f"FROM staged WHERE NOT {parent_condition}",
    )


@register_scenario(scale_row_count=lambda row_count: max(row_count // 5, 2000))
def make_small_files_job(directory: Path, row_count: int) -> Job:
    """2,000 files"""
    columns = make_sales_columns(make_id_range(row_count))
    lines = format_csv_lines(columns)
    header = next(lines)
    for file_index in range(2000):
        write_file(
            directory / EXPORT_DIRECTORY / f"sales_{file_index:04}.csv",
            chain([header], islice(lines, row_count // 2000)),
        )
    return make_keyed_job(directory, columns, format_read_csv(f"{EXPORT_DIRECTORY}/sales_*.csv", columns))
