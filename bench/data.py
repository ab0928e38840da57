"""Synthetic exports. Each column cycles through a value pool whose size is a different prime, so generation
is fast and no row repeats."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from itertools import chain, cycle, islice
from pathlib import Path
from typing import IO

WORDS = (
    "red green black small large steel wooden cotton leather café pão limão mug pen lamp desk chair cable "
    "shirt bag clock knife towel brush"
).split()
CITIES = ["São Paulo", "Rio de Janeiro", "Curitiba", "Belém", "Porto Alegre", "Recife", "Goiânia", "Natal"]
STATUSES = ["paid", "shipped", "delivered", "cancelled", "returned"]
CUSTOMER_COUNT = 50_000

ValueGenerator = Callable[[random.Random], object]


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # a type name that both PostgreSQL and DuckDB accept
    values: Iterable[object]  # the cells of the export; may be infinite, and is iterated once


def generate_pool(generate_value: ValueGenerator, size: int) -> list[str]:
    rng = random.Random(size)
    return [str(generate_value(rng)) for _ in range(size)]


def cycle_pool(generate_value: ValueGenerator, size: int) -> Iterator[str]:
    return cycle(generate_pool(generate_value, size))


def cycle_permutation(count: int) -> Iterator[int]:
    """Cycles through a permutation of 1 to `count` in which consecutive values are far apart."""
    return cycle(step * 2_654_435_761 % count + 1 for step in range(count))


def generate_timestamp(rng: random.Random) -> datetime:
    return datetime(2022, 1, 1) + timedelta(days=rng.randrange(1000), seconds=rng.randrange(1, 86_400))


def generate_date(rng: random.Random) -> object:
    return generate_timestamp(rng).date()


def generate_price(rng: random.Random) -> str:
    return f"{rng.randrange(1, 3000)}.{rng.randrange(100):02}"


def generate_product(rng: random.Random) -> str:
    return " ".join(rng.sample(WORDS, rng.randint(2, 4)))


@cache
def get_update_times() -> list[str]:
    """Returns distinct timestamps, so that `latest` never ties."""
    minutes = random.Random(0).sample(range(1_000_000), 50_021)
    return [str(datetime(2023, 1, 1) + timedelta(minutes=minute, seconds=1 + minute % 59)) for minute in minutes]


@cache
def get_default_pools() -> list[tuple[str, str, list[str]]]:
    return [
        ("customer", "integer", generate_pool(lambda rng: rng.randint(1, CUSTOMER_COUNT), 60_013)),
        ("product", "text", generate_pool(generate_product, 20_011)),
        ("city", "text", generate_pool(lambda rng: rng.choice(CITIES), 10_007)),
        ("status", "text", generate_pool(lambda rng: rng.choice(STATUSES), 10_009)),
        ("quantity", "integer", generate_pool(lambda rng: rng.randint(1, 24), 10_037)),
        ("price", "numeric(12,2)", generate_pool(generate_price, 30_011)),
        ("ordered_on", "date", generate_pool(generate_date, 10_039)),
        ("updated_at", "timestamp", get_update_times()),
    ]


def make_sales_columns(ids: Iterable[object], *overrides: Column) -> list[Column]:
    """Returns columns with a row of about 90 bytes per id. `overrides` replace columns by name, or are appended."""
    default_columns = (Column(name, sql_type, cycle(values)) for name, sql_type, values in get_default_pools())
    return list(
        {column.name: column for column in [Column("id", "bigint", ids), *default_columns, *overrides]}.values()
    )


def make_id_range(row_count: int) -> range:
    return range(1, row_count + 1)


def format_rows(template: str, columns: Sequence[Column]) -> Iterator[str]:
    """Formats each row with `template`, which has one %s per column."""
    return map(template.__mod__, zip(*(column.values for column in columns)))


def format_csv_lines(columns: Sequence[Column], delimiter: str = ",", cell_format: str = "%s") -> Iterator[str]:
    template = delimiter.join([cell_format] * len(columns)) + "\n"
    return chain([template % tuple(column.name for column in columns)], format_rows(template, columns))


def write_lines(lines: Iterable[str], file: IO[str]) -> None:
    iterator = iter(lines)
    while block := "".join(islice(iterator, 4096)):
        file.write(block)


def write_file(path: Path, lines: Iterable[str], encoding: str = "utf-8") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, newline="") as file:
        write_lines(lines, file)
