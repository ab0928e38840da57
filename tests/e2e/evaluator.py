"""Evaluates expressions over the same rows in Sluice (tests/drivers/evaluate.c) and in PostgreSQL.

Columns are {"name": ("type", [cell, ...])}, each cell as PostgreSQL prints it, or None.
A result is {"compile_error": message} when the expression does not compile, and else
{"type": name, "cells": [...]}, where a cell is its text, None, or {"error": message}.
"""

import functools
import json
import os
import random
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import harness

Columns = Mapping[str, tuple[str, Sequence[str | None]]]
Result = dict[str, Any]

DRIVER = Path(os.environ.get("SLUICE_DRIVERS", harness.ROOT / "build/release/tests/drivers")).resolve() / "evaluate"

# Evaluates all rows in one query, and row by row if that fails. Values are printed in UTC, as the processed files are.
_EVALUATE_SQL = """
CREATE FUNCTION printed(value anyelement) RETURNS jsonb LANGUAGE sql STRICT SET timezone = 'UTC'
    AS $$ SELECT to_jsonb(format('%s', value)) $$;
CREATE FUNCTION evaluate(expression text, row_count int) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    source text := format(' FROM (SELECT position_, (%s) AS x FROM sheet WHERE position_ BETWEEN $1 AND $2) s', expression);
    query text := 'SELECT jsonb_agg(printed(x) ORDER BY position_), min(pg_typeof(x)::text)' || source;
    cells jsonb := '[]';
    cell jsonb;
    kind text;
BEGIN
    BEGIN
        EXECUTE query INTO cell, kind USING 1, row_count;
        RETURN jsonb_build_object('type', kind, 'cells', cell);
    EXCEPTION WHEN OTHERS THEN
    END;
    BEGIN
        EXECUTE query USING 0, 0;
    EXCEPTION WHEN OTHERS THEN
        RETURN jsonb_build_object('compile_error', SQLERRM, 'code', SQLSTATE);
    END;
    FOR i IN 1..row_count LOOP
        BEGIN
            EXECUTE query INTO cell, kind USING i, i;
            cells := cells || cell;
        EXCEPTION WHEN OTHERS THEN
            cells := cells || jsonb_build_object('error', SQLERRM);
        END;
    END LOOP;
    RETURN jsonb_build_object('type', kind, 'cells', cells);
END $$;
"""


def _count_rows(columns: Columns) -> int:
    [count] = {len(cells) for _, cells in columns.values()} or {1}
    return count


def _run_driver(expressions: Sequence[str], columns: Columns, zone: str) -> dict[str, Any]:
    request = {"expressions": expressions, "columns": columns, "rows": _count_rows(columns), "zone": zone}
    return json.loads(harness.run_command(DRIVER, input=json.dumps(request).encode()).stdout)


def list_function_names() -> set[str]:
    """Returns every name in the function table, including operator symbols."""
    return set(_run_driver([], {}, "UTC")["functions"])


def evaluate_in_sluice(expressions: Sequence[str], columns: Columns = {}, zone: str = "UTC") -> list[Result]:
    """A column's type may also be "untyped"."""
    return _run_driver(expressions, columns, zone)["results"]


def quote_literal(text: str | None) -> str:
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"


@functools.cache
def _get_database() -> str:
    """Returns this process's database, which has bytewise collation and Unicode character classes."""
    name = f"expressions_{os.getpid()}"
    harness.run_psql("postgres", f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8' LC_COLLATE 'C' LC_CTYPE 'C.UTF-8'")
    harness.run_psql(name, "CREATE EXTENSION unaccent;" + _EVALUATE_SQL)
    return name


def evaluate_in_postgres(expressions: Sequence[str], columns: Columns = {}, zone: str = "UTC") -> list[Result]:
    row_count = _count_rows(columns)
    definitions = "".join(f', "{name}" {type_name}' for name, (type_name, _) in columns.items())
    rows = ", ".join("(" + ", ".join([str(row_index + 1), *(quote_literal(cells[row_index]) for _, cells in columns.values())]) + ")"
                     for row_index in range(row_count))
    result_rows = harness.run_psql(_get_database(), f"""
        SET jit = off; CREATE TEMP TABLE sheet (position_ int{definitions}); INSERT INTO sheet VALUES {rows};
        SET timezone = {quote_literal(zone)};
        SELECT evaluate(e, {row_count}) FROM jsonb_array_elements_text({quote_literal(json.dumps(expressions))}) e""")
    return [json.loads(cell) for cell, in result_rows]


def _describe_difference(actual: Result, expected: Result, columns: Columns) -> str | None:
    if "compile_error" in expected:
        # PostgreSQL folds constants first, so an error in one fails the query even if no row evaluates it.
        if "compile_error" in actual or expected["code"].startswith("22"):
            return None
        return f"compile error only in PostgreSQL: {expected['compile_error']}"
    if "compile_error" in actual:
        # Sluice rejects an invalid constant, such as a pattern, at compile time.
        return None if expected["type"] is None or any(isinstance(cell, dict) for cell in expected["cells"]) \
            else f"compile error only in Sluice: {actual['compile_error']}"
    for row_index, (actual_cell, expected_cell) in enumerate(zip(actual["cells"], expected["cells"], strict=True)):
        if actual_cell != expected_cell and not (isinstance(actual_cell, dict) and isinstance(expected_cell, dict)):
            return f"{actual_cell!r} in Sluice, {expected_cell!r} in PostgreSQL, for { {name: cells[row_index] for name, (_, cells) in columns.items()} }"
    if expected["type"] not in (None, actual["type"]):
        return f"{actual['type']} in Sluice, {expected['type']} in PostgreSQL"
    return None


def find_differences(expressions: Sequence[str], columns: Columns = {}, zone: str = "UTC") -> list[str]:
    """Returns one message per expression whose result differs from PostgreSQL's, shortest expression first."""
    differences = []
    pairs = list(zip(evaluate_in_sluice(expressions, columns, zone), evaluate_in_postgres(expressions, columns, zone), strict=True))
    if sum("cells" in actual and "cells" in expected for actual, expected in pairs) < len(pairs) / 2:
        raise AssertionError(f"most expressions failed to compile: {pairs[:3]}")
    for expression, (actual, expected) in sorted(zip(expressions, pairs), key=lambda pair: len(pair[0])):
        used_columns = {name: column for name, column in columns.items() if re.search(rf"\b{name}\b", expression)}
        if difference := _describe_difference(actual, expected, used_columns):
            differences.append(f"{expression}: {difference}")
    return differences


class Grammar:
    """Maps each symbol to its productions. {symbol} is a nonterminal; a production without one is a leaf."""

    _PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")

    def __init__(self, productions: Mapping[str, Sequence[str]]) -> None:
        self.productions = productions
        self.leaves = {symbol: [production for production in alternatives if not self._PLACEHOLDER.search(production)] or alternatives
                       for symbol, alternatives in productions.items()}

    def generate_expression(self, rng: random.Random, symbol: str, depth: int = 3) -> str:
        production = rng.choice(self.productions[symbol] if depth > 0 else self.leaves[symbol])
        return self._PLACEHOLDER.sub(lambda match: self.generate_expression(rng, match[1], rng.randrange(max(depth, 1))), production)
