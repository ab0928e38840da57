"""Each feature of a table's config against the equivalent query. The tables have no key, so the
feature is most of DuckDB's work."""

import json
import random
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from itertools import cycle, islice
from pathlib import Path

from data import (
    CITIES,
    CUSTOMER_COUNT,
    WORDS,
    Column,
    cycle_permutation,
    cycle_pool,
    generate_price,
    generate_product,
    make_id_range,
    make_sales_columns,
)
from job import Job, format_create_table, make_cleaning_job, register_scenario, write_export, write_project


def make_expression_job(
    directory: Path,
    row_count: int,
    results: Mapping[str, str],
    *inputs: Column,
    duckdb_overrides: Mapping[str, str] | None = None,
) -> Job:
    """`results` maps "name type" to an expression, and `duckdb_overrides` a name to its DuckDB equivalent."""
    columns = make_sales_columns(make_id_range(row_count), *inputs)
    expressions = {definition.split()[0]: expression for definition, expression in results.items()}
    write_project(
        directory,
        format_create_table("sales", columns, *results),
        {"sales": "[set]\n" + "\n".join(f"{name} = {expression}" for name, expression in expressions.items())},
    )
    select_list = ", ".join(
        f"{expression} AS {name}" for name, expression in {**expressions, **(duckdb_overrides or {})}.items()
    )
    return make_cleaning_job(
        directory, {"sales": f"SELECT *, {select_list} FROM {write_export(directory, 'sales', columns)}"}
    )


def make_rule_job(
    directory: Path,
    columns: Sequence[Column],
    rules: str,
    query: str,
    findings_query: str = "",
    source_settings: str = "",
    text_columns: Sequence[str] = (),
    ordered: bool = False,
) -> Job:
    """The queries read the export as `staged`, which is materialized only if both queries read it."""
    write_project(directory, format_create_table("sales", columns), {"sales": rules} if rules else {}, source_settings)
    read_sql = write_export(directory, "sales", columns, text_columns)
    setup_sql = f"CREATE {'TABLE' if findings_query else 'VIEW'} staged AS FROM {read_sql};"
    return make_cleaning_job(directory, {"sales": query}, setup_sql, findings_query, ordered=ordered)


def make_derived_table_job(
    directory: Path, row_count: int, definition: str, rules: str, query: str, *inputs: Column
) -> Job:
    """Returns a job for the table `sales` and the table `totals` derived from it."""
    columns = make_sales_columns(make_id_range(row_count), *inputs)
    write_project(
        directory,
        format_create_table("sales", columns) + f"CREATE TABLE totals ({definition});\n",
        {"totals": f"[table]\nfrom = sales\n{rules}"},
    )
    return make_cleaning_job(
        directory,
        {"sales": "FROM sales", "totals": query},
        f"CREATE TABLE sales AS FROM {write_export(directory, 'sales', columns)};",
    )


def format_json_cell(value: object) -> str:
    return '"' + json.dumps(value, ensure_ascii=False).replace('"', '""') + '"'


@register_scenario()
def make_text_functions_job(directory: Path, row_count: int) -> Job:
    """upper, split_part, lpad, concat_ws, substring, replace, translate"""
    return make_expression_job(
        directory,
        row_count,
        {
            "upper_name text": "upper(product)",
            "kind text": "split_part(product, ' ', 2)",
            "code text": "lpad(customer::text, 8, '0')",
            "label text": "concat_ws('/', substring(city, 1, 3), status)",
            "slug text": "translate(replace(product, ' ', '-'), 'ãé', 'ae')",
        },
    )


@register_scenario()
def make_number_functions_job(directory: Path, row_count: int) -> Job:
    """Exact arithmetic, round, abs, greatest"""
    return make_expression_job(
        directory,
        row_count,
        {
            "total numeric(14,2)": "quantity * price",
            "tax numeric(14,2)": "round(price * 0.175, 2)",
            "distance numeric(14,2)": "abs(price - 1000)",
            "boxes integer": "greatest(quantity % 6, 1)",
        },
    )


@register_scenario()
def make_date_functions_job(directory: Path, row_count: int) -> Job:
    """extract, date_trunc, intervals, to_char, to_date"""
    date_texts = Column(
        "stamp", "text", cycle_pool(lambda rng: f"{rng.randint(1, 28):02}.{rng.randint(1, 12):02}.2024", 5003)
    )
    return make_expression_job(
        directory,
        row_count,
        {
            "sold_in integer": "extract(year FROM ordered_on)",
            "period date": "date_trunc('month', updated_at)::date",
            "due timestamp": "updated_at + interval '30 days'",
            "formatted text": "to_char(ordered_on, 'DD/MM/YYYY')",
            "paid_on date": "to_date(stamp, 'DD.MM.YYYY')",
        },
        date_texts,
        duckdb_overrides={
            "formatted": "strftime(ordered_on, '%d/%m/%Y')",
            "paid_on": "strptime(stamp, '%d.%m.%Y')::date",
        },
    )


@register_scenario()
def make_conditions_job(directory: Path, row_count: int) -> Job:
    """CASE, IN, LIKE, coalesce, nullif"""
    return make_expression_job(
        directory,
        row_count,
        {
            "band text": "CASE WHEN price < 100 THEN 'low' WHEN price < 1000 THEN 'middle' ELSE 'high' END",
            "stage text": "CASE WHEN status IN ('paid', 'shipped') AND product LIKE '%steel%' THEN 'open' END",
            "location text": "coalesce(nullif(city, 'Natal'), 'elsewhere')",
        },
    )


@register_scenario()
def make_regex_job(directory: Path, row_count: int) -> Job:
    """regexp_replace, a capture and a match"""
    return make_expression_job(
        directory,
        row_count,
        {
            "consonants text": "regexp_replace(product, '[aeiou]+', '', 'g')",
            "material text": r"substring(product, '(\w+)$')",
            "metal text": "CASE WHEN product ~ '(steel|clock).*(mug|pen)' THEN 'yes' ELSE 'no' END",
        },
        duckdb_overrides={
            "material": r"regexp_extract(product, '([\pL\d_]+)$', 1)",
            "metal": "CASE WHEN regexp_matches(product, '(steel|clock).*(mug|pen)') THEN 'yes' ELSE 'no' END",
        },
    )


@register_scenario()
def make_json_fields_job(directory: Path, row_count: int) -> Job:
    """->> on a column of JSON"""
    details = cycle_pool(
        lambda rng: format_json_cell({"colour": rng.choice(WORDS), "size": {"cm": rng.randrange(99)}}), 5003
    )
    return make_expression_job(
        directory,
        row_count,
        {"colour text": "details::json ->> 'colour'", "cm integer": "(details::json -> 'size' ->> 'cm')::integer"},
        Column("details", "text", details),
    )


@register_scenario()
def make_lookup_job(directory: Path, row_count: int) -> Job:
    """A value from a table of 50,000 rows"""
    parents = [
        Column("id", "integer", make_id_range(CUSTOMER_COUNT)),
        Column("name", "text", cycle_pool(generate_product, 20_021)),
    ]
    columns = make_sales_columns(make_id_range(row_count))
    write_project(
        directory,
        format_create_table("customers", parents, "PRIMARY KEY (id)")
        + format_create_table("sales", columns, "buyer text"),
        {"sales": "[set]\nbuyer = lookup(customers.name, customer)"},
    )
    read_sql = write_export(directory, "sales", columns)
    join_query = f"SELECT s.*, name AS buyer FROM {read_sql} s LEFT JOIN customers c ON c.id = customer"
    return make_cleaning_job(
        directory,
        {"customers": "FROM customers", "sales": join_query},
        f"CREATE TABLE customers AS SELECT DISTINCT ON (id) * FROM {write_export(directory, 'customers', parents)};",
    )


@register_scenario()
def make_as_of_job(directory: Path, row_count: int) -> Job:
    """The latest rate of the sale's city, from 8 cities with a rate on two days in three"""
    days = [date(2022, 1, 1) + timedelta(offset) for offset in range(1000) if offset % 3]
    rates = [
        Column("city", "text", [city for city in CITIES for _ in days]),
        Column("day", "date", cycle(days)),
        Column("rate", "numeric(12,2)", cycle_pool(generate_price, 5003)),
    ]
    columns = make_sales_columns(make_id_range(row_count))
    write_project(
        directory,
        format_create_table("rates", rates, "PRIMARY KEY (city, day)")
        + format_create_table("sales", columns, "rate numeric(12,2)"),
        {"sales": "[set]\nrate = lookup(rates.rate, city => city, day <= ordered_on)"},
    )
    join_query = (
        f"SELECT s.*, rate FROM {write_export(directory, 'sales', columns)} s "
        "ASOF LEFT JOIN rates r ON r.city = s.city AND r.day <= ordered_on"
    )
    return make_cleaning_job(
        directory,
        {"rates": "FROM rates", "sales": join_query},
        f"CREATE TABLE rates AS SELECT DISTINCT ON (city, day) * FROM {write_export(directory, 'rates', rates)};",
    )


@register_scenario()
def make_unnest_job(directory: Path, row_count: int) -> Job:
    """Orders of one to five items, as JSON in a cell; the rows are the items"""

    def generate_items(rng: random.Random) -> str:
        return format_json_cell(
            [
                {"sku": f"SKU-{rng.randrange(9999)}", "units": rng.randint(1, 9), "cost": generate_price(rng)}
                for _ in range(rng.randint(1, 5))
            ]
        )

    orders = make_sales_columns(make_id_range(row_count // 3))
    write_project(
        directory,
        format_create_table("sales", orders, "sku text", "units integer", "cost numeric(12,2)"),
        {"sales": "[table]\nunnest = items"},
    )
    read_sql = write_export(directory, "sales", [*orders, Column("items", "text", cycle_pool(generate_items, 5003))])
    json_structure = json.dumps([{"sku": "text", "units": "integer", "cost": "numeric(12,2)"}])
    return make_cleaning_job(
        directory,
        {
            "sales": f"SELECT * EXCLUDE (items), unnest(from_json(items, '{json_structure}'), recursive := true) "
            f"FROM {read_sql}"
        },
    )


@register_scenario()
def make_unpivot_job(directory: Path, row_count: int) -> Job:
    """A column of amounts for each of twelve months; the rows are the cells"""
    outer = make_sales_columns(make_id_range(row_count // 12))[:3]
    months = [Column(f"m{month:02}", "numeric(12,2)", cycle_pool(generate_price, 5003 + month)) for month in range(1, 13)]
    write_project(
        directory,
        format_create_table("sales", outer, "month text", "amount numeric(12,2)"),
        {"sales": "[table]\nunpivot = *\nunpivot_into = month | amount"},
    )
    read_sql = write_export(directory, "sales", [*outer, *months])
    names = ", ".join(column.name for column in months)
    return make_cleaning_job(directory, {"sales": f"SELECT * FROM {read_sql} UNPIVOT (amount FOR month IN ({names}))"})


@register_scenario()
def make_fill_down_job(directory: Path, row_count: int) -> Job:
    """Two cities in three are blank, and take the one above"""
    cities = Column("city", "text", cycle(cell for city in CITIES for cell in (city, "", "")))
    previous_value_sql = "last_value(city IGNORE NULLS) OVER (ROWS UNBOUNDED PRECEDING)"
    return make_rule_job(
        directory,
        make_sales_columns(make_id_range(row_count), cities),
        "",
        f"SELECT * REPLACE ({previous_value_sql} AS city) FROM staged",
        source_settings="fill_down = city",
        ordered=True,
    )


@register_scenario()
def make_where_job(directory: Path, row_count: int) -> Job:
    """A filter that keeps about half"""
    condition = "status <> 'cancelled' AND price > 1100"
    return make_rule_job(
        directory,
        make_sales_columns(make_id_range(row_count)),
        f"[table]\nwhere = {condition}",
        f"FROM staged WHERE {condition}",
    )


@register_scenario()
def make_check_job(directory: Path, row_count: int) -> Job:
    """A rule that rejects about one row in thirty"""
    rule = "quantity * price < 55000"
    return make_rule_job(
        directory,
        make_sales_columns(make_id_range(row_count)),
        f"[check]\ntotal_limit = {rule}",
        f"FROM staged WHERE {rule}",
        f"FROM staged WHERE NOT {rule}",
    )


@register_scenario()
def make_warn_job(directory: Path, row_count: int) -> Job:
    """The same rule as a warning"""
    rule = "quantity * price < 55000"
    return make_rule_job(
        directory,
        make_sales_columns(make_id_range(row_count)),
        f"[warn]\ntotal_limit = {rule}",
        "FROM staged",
        f"FROM staged WHERE NOT {rule}",
    )


@register_scenario()
def make_invalid_job(directory: Path, row_count: int) -> Job:
    """One price in twenty is invalid, and becomes NULL"""
    prices = Column(
        "price", "numeric(12,2)", cycle_pool(lambda rng: generate_price(rng) if rng.randrange(20) else "ask us", 30_011)
    )
    read_sql = "try_cast(price AS numeric(12,2))"
    return make_rule_job(
        directory,
        make_sales_columns(make_id_range(row_count), prices),
        "[table]\ninvalid = null",
        f"SELECT * REPLACE ({read_sql} AS price) FROM staged",
        f"FROM staged WHERE {read_sql} IS NULL",
        text_columns=["price"],
    )


@register_scenario()
def make_distinct_job(directory: Path, row_count: int) -> Job:
    """A fifth of the rows repeat an earlier one"""
    unique_count = row_count * 4 // 5
    columns = [
        Column(column.name, column.type, islice(cycle(islice(column.values, unique_count)), row_count))
        for column in make_sales_columns(make_id_range(unique_count))
    ]
    return make_rule_job(directory, columns, "[table]\ndistinct = yes", "SELECT DISTINCT * FROM staged")


@register_scenario()
def make_order_job(directory: Path, row_count: int) -> Job:
    """Sorted by a text, a time and the id"""
    sort_keys = "city, updated_at DESC, id"
    return make_rule_job(
        directory,
        make_sales_columns(make_id_range(row_count)),
        f"[table]\norder = {sort_keys}",
        f"FROM staged ORDER BY {sort_keys}",
        ordered=True,
    )


@register_scenario()
def make_from_job(directory: Path, row_count: int) -> Job:
    """A second table from the rows of the first"""
    return make_derived_table_job(
        directory,
        row_count,
        "id bigint, total numeric(14,2)",
        "[set]\ntotal = quantity * price",
        "SELECT id, quantity * price AS total FROM sales",
    )


@register_scenario()
def make_union_job(directory: Path, row_count: int) -> Job:
    """A third table from the rows of two, of which one lacks a column"""
    ids = make_id_range(row_count // 2)
    channels = {
        "web": make_sales_columns(ids),
        "till": [column for column in make_sales_columns(ids) if column.name != "customer"],
    }
    write_project(
        directory,
        "".join(format_create_table(name, columns) for name, columns in channels.items())
        + "CREATE TABLE sales (channel text, id bigint, customer integer, price numeric(14,2));\n",
        {"sales": "[table]\nfrom = web | till\n[set]\nchannel = source_name()"},
    )
    query = (
        "SELECT 'web' AS channel, id, customer, price FROM web "
        "UNION ALL BY NAME SELECT 'till' AS channel, id, price FROM till"
    )
    return make_cleaning_job(
        directory,
        {"web": "FROM web", "till": "FROM till", "sales": query},
        "".join(
            f"CREATE TABLE {name} AS FROM {write_export(directory, name, columns)};"
            for name, columns in channels.items()
        ),
    )


@register_scenario()
def make_aggregate_job(directory: Path, row_count: int) -> Job:
    """sum, count, max, DISTINCT and FILTER for each customer"""
    results = {
        "spent numeric(16,2)": "sum(quantity * price)",
        "orders bigint": "count(*)",
        "last_on date": "max(ordered_on)",
        "cities bigint": "count(DISTINCT city)",
        "returns bigint": "count(*) FILTER (WHERE status = 'returned')",
    }
    expressions = {definition.split()[0]: call for definition, call in results.items()}
    return make_derived_table_job(
        directory,
        row_count,
        ", ".join(["customer integer PRIMARY KEY", *results]),
        "[aggregate]\n" + "\n".join(f"{name} = {call}" for name, call in expressions.items()),
        f"SELECT customer, {', '.join(f'{call} AS {name}' for name, call in expressions.items())} "
        "FROM sales GROUP BY customer",
    )


@register_scenario()
def make_pivot_job(directory: Path, row_count: int) -> Job:
    """Two sums for each customer and each of 20 kinds"""
    kinds = Column("kind", "text", cycle_pool(lambda rng: f"kind{rng.randrange(20):02}", 5003))
    return make_derived_table_job(
        directory,
        row_count,
        "customer integer PRIMARY KEY",
        "pivot = kind\n[aggregate]\namount = sum(price)\nunits = sum(quantity)",
        r"SELECT customer, columns('(.*)_amount') AS 'amount_\1', columns('(.*)_units') AS 'units_\1' FROM "
        "(PIVOT sales ON kind USING sum(price) AS amount, sum(quantity) AS units GROUP BY customer)",
        kinds,
    )


@register_scenario()
def make_history_job(directory: Path, row_count: int) -> Job:
    """Type 2 history of five versions for each customer, in no order"""
    key_count = row_count // 5 + 1
    days = [str(date(2024, 1, 1) + timedelta(days=offset)) for offset in (90, 0, 200, 30, 120)]
    columns = [
        Column("id", "integer", islice(cycle_permutation(key_count), row_count)),
        Column("city", "text", cycle_pool(lambda rng: rng.choice(CITIES[:2]), 5003)),
        Column("tier", "integer", cycle_pool(lambda rng: rng.randrange(2), 4999)),
        Column("changed", "date", (days[index // key_count] for index in range(row_count))),
    ]
    write_project(
        directory,
        format_create_table("customers", columns, "valid_from date", "valid_to date"),
        {"customers": "[table]\nkey = id\nlatest = changed\nhistory = valid_from | valid_to"},
    )
    window = "OVER (PARTITION BY id ORDER BY changed)"
    query = (
        f"SELECT *, changed AS valid_from, lead(changed) {window} AS valid_to FROM "
        f"(FROM {write_export(directory, 'customers', columns)} "
        f"QUALIFY city IS DISTINCT FROM lag(city) {window} OR tier IS DISTINCT FROM lag(tier) {window})"
    )
    return make_cleaning_job(directory, {"customers": query})
