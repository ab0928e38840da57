"""Generates whole projects from a seed: ddl.sql, config, and the exports of several runs.

To cover a new config key or constraint, write one function with the @feature decorator.
"""

import csv
import io
import json
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

# For each type: a function from an integer to a distinct valid cell, and cells that are ambiguous or in another notation.
TYPES = {
    "integer": (str, ["1.234", "1,000", "7.0", "-0"]),
    "smallint": (str, ["1.234", "32767"]),
    "bigint": (lambda n: str(n + 10**10), ["7.89123E+12", "9223372036854775807"]),
    "numeric": (lambda n: f"{n}.5", ["1.234", "1,234", "1.50", "R$ 4,5"]),
    "numeric(8,2)": (lambda n: f"{n}.25", ["1.234", "2,5", "(3.10)", "999999.99"]),
    "real": (lambda n: f"{n}.5", ["1.234", "1e30"]),
    "double precision": (lambda n: f"{n}.125", ["1,234", "1e300", "-0"]),
    "text": (lambda n: f"text {n}", ['a,"b"\nc', "=1+1", "cafe\u0301", "x" * 300]),
    "varchar(6)": (lambda n: f"v{n}", ["cafés", "007"]),
    "char(5)": (lambda n: f"c{n}", ["é"]),
    "boolean": (lambda n: ("true", "false")[n % 2], ["Sim", "0"]),
    "date": (lambda n: f"{2000 + n // 28}-03-{n % 28 + 1:02}", ["03/04/2024", "01/02/03", "27/02/2024", "02/27/2024"]),
    "time": (lambda n: f"{n // 60 % 24:02}:{n % 60:02}:00", ["2:30 PM", "24:00:00"]),
    "timestamp": (lambda n: f"{2000 + n}-03-05 10:00:00", ["03/04/2024 10:00", "2001-03-05T10:00:00-03:00", "infinity"]),
    "timestamptz": (lambda n: f"{2000 + n}-03-05 10:00:00+00", ["03/04/2024 10:00 -0300", "2001-03-05 10:00"]),
    "interval": (lambda n: f"{n} days", ["24:00:00", "P1DT2H"]),
    "uuid": (lambda n: f"00000000-0000-4000-8000-{n:012}", ["{A0EEBC999C0B4EF8BB6D6BB9BD380A11}"]),
    "mood": (lambda n: ("sad", "fine", "glad")[n % 3], ["GLAD"]),
    "inet": (lambda n: f"192.0.2.{n % 256}", ["::1"]),
    "integer[]": (lambda n: f"{{{n},1}}", ["{}"]),
    "json": (lambda n: f'{{"a": {n}}}', ["[1, 2]", "null"]),
    "jsonb": (lambda n: f'{{"a": {n}}}', ['{"b":1e2,"a":2}', "[]"]),
}
KEY_TYPES = ["integer", "date"] * 3 + ["bigint", "text", "varchar(6)", "numeric", "numeric(8,2)", "timestamp", "timestamptz", "uuid"]
NUMBER_TYPES = ["integer", "smallint", "bigint", "numeric", "numeric(8,2)", "real", "double precision"]
ORDERED_TYPES = [*KEY_TYPES, *NUMBER_TYPES, "time"]
INVALID_CELLS = ["not a value", "31/02/2024", "2024-13-45", "9" * 30, "{"]
NULL_CELLS = [None, "", "N/A"]
LARGE_ROW_COUNT = 2500  # more than two batches


@dataclass
class Table:
    """`kind` is "source" (reads exports), "copy" (`from`), "aggregate" or "pivot"."""

    name: str
    kind: str
    input_types: dict[str, str]  # the columns that expressions can read
    column_types: dict[str, str] = field(default_factory=dict)  # the columns in ddl.sql
    export_types: dict[str, str] = field(default_factory=dict)
    element_types: dict[str, str] = field(default_factory=dict)  # the keys of the objects in the array `items`
    key: list[str] = field(default_factory=list)
    unique_columns: list[str] = field(default_factory=list)
    parents: dict[str, "Table"] = field(default_factory=dict)  # by referencing column
    column_options: dict[str, str] = field(default_factory=lambda: defaultdict(str))
    constraints: list[str] = field(default_factory=list)
    config: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    source_config: dict[str, str] = field(default_factory=dict)

    def add_exported_column(self, prefix: str, type_name: str) -> str:
        name = f"{prefix}_{self.name}_{len(self.export_types)}"
        self.export_types[name] = self.input_types[name] = self.column_types[name] = type_name
        return name

    def has_referable_key(self) -> bool:
        return len(self.key) == 1 and "key" not in self.config["table"] and "load" not in self.config["table"]

    def format_ddl(self) -> str:
        columns = [f"{name} {type_name}{self.column_options[name]}" for name, type_name in self.column_types.items()]
        return f"CREATE TABLE {self.name} (\n  " + ",\n  ".join(columns + self.constraints) + "\n);\n"


FEATURES: list[tuple[float, tuple[str, ...], Callable]] = []


def feature(probability: float, *kinds: str) -> Callable:
    """Registers a function (rng, table, earlier_tables) that is applied with `probability` to tables of `kinds`."""
    def register_feature(function):
        FEATURES.append((probability, kinds, function))
        return function
    return register_feature


def choose_column(rng, types, allowed_types=ORDERED_TYPES):
    """Returns a column of `types` whose type is in `allowed_types`. Every table has one for the default."""
    return rng.choice([name for name, type_name in types.items() if type_name in allowed_types] or [None])


def generate_condition(rng, types):
    column = choose_column(rng, types)
    literal = TYPES[types[column]][0](rng.randrange(6))
    return rng.choice([f"{column} <> '{literal}'", f"{column} IS DISTINCT FROM '{literal}'", f"{column} IS NOT NULL"])


@feature(0.9, "source", "copy")
def add_unnest(rng, table, _):
    if "items" not in table.input_types or (table.kind == "source" and rng.random() < 0.6):
        return
    table.config["table"]["unnest"] = "items"
    del table.column_types["items"], table.input_types["items"]
    table.column_types |= table.element_types
    table.input_types |= table.element_types
    if table.key:
        table.key = rng.choice([table.key, table.key, []]) + ["element_key"]


@feature(0.15, "source")
def add_unpivot(rng, table, _):
    if "unnest" in table.config["table"]:
        return
    type_name = rng.choice(list(TYPES))
    header, cell = f"header_{table.name}", f"cell_{table.name}"
    table.export_types |= {f"wide_{table.name}_{index}": type_name for index in range(rng.randint(1, 3))}
    table.config["table"] |= {"unpivot": f"Wide {table.name} *", "unpivot_into": f"{header} | {cell}"}
    table.column_types |= {header: "text", cell: type_name}
    table.input_types |= {header: "text", cell: type_name}
    if table.key:
        table.key = [*table.key, header]


@feature(1, "source", "copy", "aggregate", "pivot")
def add_key_constraint(rng, table, _):
    if not table.key:
        return
    form = rng.choice(["PRIMARY KEY"] * 4 + ["UNIQUE", "identity", "config"])
    if form == "config":
        table.config["table"]["key"] = " | ".join(table.key)
    else:
        table.constraints.append(f"{'UNIQUE' if form == 'identity' else form} ({', '.join(table.key)})")
    if form == "identity":
        table.constraints.append(f"id_{table.name} integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY")


@feature(0.4, "source")
def add_unique_columns(rng, table, _):
    for _ in range(rng.choice([1, 1, 2])):
        table.unique_columns.append(table.add_exported_column("unique", rng.choice(KEY_TYPES)))
        table.constraints.append(f"UNIQUE ({table.unique_columns[-1]})")


def add_reference(table, parent):
    column = table.add_exported_column("parent", parent.column_types[parent.key[0]])
    table.column_options[column] = f" REFERENCES {parent.name} ({parent.key[0]})"
    table.parents[column] = parent


@feature(0.6, "source")
def add_foreign_key(rng, table, earlier_tables):
    if parents := [parent for parent in earlier_tables if parent.has_referable_key()]:
        add_reference(table, rng.choice(parents))


@feature(0.3, "source")
def add_self_reference(_, table, __):
    if table.has_referable_key():
        add_reference(table, table)


@feature(0.5, "source")
def add_lookup(rng, table, _):
    for column, parent in table.parents.items():
        result = choose_column(rng, {name: type_name for name, type_name in parent.column_types.items() if "lookup" not in name})
        table.column_types[f"lookup_{column}"] = parent.column_types[result]
        table.config["set"][f"lookup_{column}"] = f"lookup({parent.name}.{result}, {column})"


@feature(0.4, "source")
def add_as_of_lookup(rng, table, earlier_tables):
    parents = [parent for parent in earlier_tables if parent.kind == "source" and parent.key and "load" not in parent.config["table"]
               and all(parent.column_types.get(name) in ORDERED_TYPES for name in parent.key)]
    if not parents:
        return
    parent = rng.choice(parents)
    operators = ["=>"] * (len(parent.key) - 1) + [rng.choice(["<=", "<"])]
    arguments = [f"{name} {operator} {table.add_exported_column('bound', parent.column_types[name])}"
                 for name, operator in zip(parent.key, operators)]
    result = choose_column(rng, {name: type_name for name, type_name in parent.column_types.items() if "lookup" not in name})
    table.column_types[f"lookup_as_of_{table.name}"] = parent.column_types[result]
    table.config["set"][f"lookup_as_of_{table.name}"] = f"lookup({parent.name}.{result}, {', '.join(arguments)})"


@feature(0.5, "source", "copy")
def add_set(rng, table, _):
    column = choose_column(rng, table.input_types)
    expressions = [(column, table.input_types[column]), (f"upper({column}::text)", "text"), ("source_file()", "text"),
                   ("source_name() || source_line()", "text"),
                   (f"{column}::text::date", "date"), (generate_condition(rng, table.input_types), "boolean")]
    if number := choose_column(rng, table.input_types, NUMBER_TYPES):
        expressions += [(f"10 / ({number} - 2)", "numeric"), (f"coalesce({number}, 0) * 2", "numeric")]
    expression, type_name = rng.choices(expressions, [0.2 if "::date" in text else 1 for text, _ in expressions])[0]
    table.column_types[f"computed_{table.name}"] = type_name
    table.config["set"] |= {"_temporary": expression, f"computed_{table.name}": "_temporary"}


@feature(0.3, "source", "copy", "aggregate", "pivot")
def add_where(rng, table, _):
    table.config["table"]["where"] = generate_condition(rng, table.input_types)


@feature(0.3, "source", "copy")
def add_check(rng, table, _):
    if section := rng.choice(["check", "warn", None]):
        table.config[section]["generated_rule"] = generate_condition(rng, table.input_types)
    else:
        table.constraints.append(f"CHECK ({generate_condition(rng, table.column_types)})")


@feature(0.3, "source", "copy")
def add_not_null(rng, table, _):
    column = choose_column(rng, table.column_types)
    table.column_options[column] += " NOT NULL" + rng.choice(["", f" DEFAULT '{TYPES[table.column_types[column]][0](1)}'"])


@feature(0.4, "source", "copy")
def add_latest(rng, table, _):
    if table.key:
        table.config["table"]["latest"] = " | ".join(dict.fromkeys(choose_column(rng, table.column_types) for _ in range(rng.randint(1, 2))))


@feature(0.35, "source")
def add_replace_by(rng, table, _):
    table.config["table"]["replace_by"] = rng.choice([*table.key, choose_column(rng, table.column_types), "none"])


@feature(0.6, "source")
def add_history(rng, table, _):
    settings = table.config["table"]
    if not table.key or table.unique_columns or table in table.parents.values() or settings.keys() & {"unnest", "replace_by"}:
        return
    type_name = rng.choice(["date", "timestamp", "timestamptz", "integer"])
    valid_from, valid_to = f"valid_from_{table.name}", f"valid_to_{table.name}"
    key = ", ".join(table.key)
    table.constraints = [constraint.replace(f"({key})", f"({key}, {valid_from})") for constraint in table.constraints]
    table.column_types |= {valid_from: type_name, valid_to: type_name}
    settings |= {"key": " | ".join(table.key), "latest": table.add_exported_column("changed", type_name),
                 "history": f"{valid_from} | {valid_to}"}
    table.key = [*table.key, valid_from]


@feature(0.3, "source", "copy")
def add_distinct(_, table, __):
    if not table.key:
        table.config["table"]["distinct"] = "yes"


@feature(0.3, "source", "copy", "aggregate", "pivot")
def add_order(rng, table, _):
    if column := choose_column(rng, {name: type_name for name, type_name in table.column_types.items() if name != f"valid_to_{table.name}"}):
        table.config["table"]["order"] = column + rng.choice(["", " DESC", " DESC NULLS LAST", " NULLS FIRST"])


@feature(0.25, "source", "copy")
def add_invalid_null(_, table, __):
    table.config["table"]["invalid"] = "null"


@feature(1, "aggregate", "pivot")
def add_aggregates(rng, table, _):
    column = choose_column(rng, table.input_types)
    aggregates = [("count(*)", "bigint"), (f"count(DISTINCT {column})", "bigint"), (f"max({column}::text)", "text"),
                  (f"string_agg({column}::text, ',' ORDER BY {column} DESC)", "text"), (f"string_agg({column}::text, ',')", "text"),
                  (f"count(*) FILTER (WHERE {generate_condition(rng, table.input_types)})", "integer"), ("6 / (count(*) - 2)", "integer")]
    if number := choose_column(rng, table.input_types, NUMBER_TYPES):
        aggregates += [(f"{function}({number})", "numeric") for function in ("sum", "avg", "min")]
    for index, (expression, type_name) in enumerate(rng.sample(aggregates, rng.randint(1, 3))):
        table.config["aggregate"][f"result{index}_{table.name}"] = expression
        if table.kind == "aggregate":
            table.column_types[f"result{index}_{table.name}"] = type_name


@feature(1, "pivot")
def add_pivot(rng, table, _):
    table.config["table"]["pivot"] = choose_column(rng, table.input_types)


@feature(0.35, "source")
def add_snapshot(rng, table, _):
    table.source_config["mode"] = "snapshot"
    if parts := rng.choice(["yes", "no", None]):
        table.source_config["parts"] = parts
    if rng.random() < 0.5:
        table.source_config["max_shrink"] = "100%"


@feature(0.6, "source")
def add_overlap(rng, table, _):
    if not table.key and "mode" not in table.source_config:
        table.source_config |= rng.choice([{"overlap": "merge"}, {"overlap": "append"}, {"mode": "changes"}])


@feature(0.2, "source")
def add_fill_down(rng, table, _):
    filled_column, boundary_column = rng.sample(list(table.export_types), 2)
    table.source_config |= {"fill_down": filled_column} | rng.choice([{}, {"fill_within": boundary_column}])


@feature(1, "source")
def add_reading_settings(rng, table, _):
    settings = {"dates": rng.choice(["dmy", "mdy"]), "decimal": "point", "max_rejected": "100%", "short_rows": "pad",
                "optional": list(table.export_types)[-1], "nulls": "N/A", "timezone": "Asia/Tokyo"}
    table.source_config |= {name: value for name, value in settings.items() if rng.random() < 0.5}


@feature(0.4, "copy", "aggregate", "pivot")
def add_union(rng, table, earlier_tables):
    """Adds a `from` table whose columns do not differ in type from those of the first."""
    [first] = [other for other in earlier_tables if other.name == table.config["table"]["from"]]
    candidates = [other for other in earlier_tables if other is not first and other.kind != "pivot"
                  and all(first.column_types.get(name, type_name) == type_name for name, type_name in other.column_types.items())]
    if candidates:
        table.config["table"]["from"] += f" | {rng.choice(candidates).name}"


def generate_source_table(rng, name):
    table = Table(name, "source", {})
    table.key = [table.add_exported_column("key", rng.choice(KEY_TYPES)) for _ in range(rng.choice([0, 1, 1, 1, 2]))]
    for type_name in rng.choice(ORDERED_TYPES), *rng.sample(list(TYPES), rng.randint(1, 3)):
        table.add_exported_column("value", type_name)
    if rng.random() < 0.45:
        table.element_types = {"element_key": rng.choice(KEY_TYPES), "element_value": rng.choice(ORDERED_TYPES)}
        table.export_types["items"] = table.input_types["items"] = table.column_types["items"] = "jsonb"
    return table


def generate_derived_table(rng, name, parent):
    kind = rng.choice(["copy", "aggregate", "pivot"] + ["copy"] * 4 * ("items" in parent.column_types))
    table = Table(name, kind, dict(parent.column_types), element_types=parent.element_types)
    table.config["table"]["from"] = parent.name
    table.key = list(dict.fromkeys(choose_column(rng, parent.column_types) for _ in range(rng.choice([0, 1, 1, 2]) or kind == "pivot")))
    if kind == "copy":
        table.key = rng.choice([table.key, parent.key])
    table.column_types = {column: parent.column_types[column] for column in (parent.column_types if kind == "copy" else table.key)}
    return table


def generate_tables(rng):
    tables = []
    for name in ["alpha", "beta", "gamma", "delta", "epsilon"][:rng.randint(2, 5)]:
        parents = [table for table in tables if table.kind != "pivot"]
        table = generate_derived_table(rng, name, rng.choice(parents)) if parents and rng.random() < 0.5 else generate_source_table(rng, name)
        for probability, kinds, add_feature in FEATURES:
            if table.kind in kinds and rng.random() < probability:
                add_feature(rng, table, tables)
        tables.append(table)
    return tables


def generate_cell(rng, type_name, value_count, fault_rate):
    format_value, unusual_cells = TYPES[type_name]
    if rng.random() < fault_rate:
        return rng.choice(rng.choice([unusual_cells, INVALID_CELLS, NULL_CELLS]))
    return format_value(rng.randrange(value_count))


def generate_row(rng, table, value_count, fault_rate):
    row = {column: generate_cell(rng, type_name, value_count * (2 if column in table.unique_columns else 1), fault_rate)
           for column, type_name in table.export_types.items()}
    row |= {column: None for column in table.parents if rng.random() < 0.4}
    if "items" in row and rng.random() >= fault_rate:
        row["items"] = [{name: generate_cell(rng, type_name, 6, 2 * fault_rate) for name, type_name in table.element_types.items()}
                        for _ in range(rng.randrange(4))]
    return row


def format_export(rng, columns, rows, extension):
    """Returns `rows` as text. Some exports lack their last column, have a malformed row, or are cut off."""
    columns = columns[:-1] if rng.random() < 0.07 else columns
    if extension == "csv":
        records = [[json.dumps(row[name]) if isinstance(row[name], list) else row[name] for name in columns] for row in rows]
        if records and rng.random() < 0.15:
            index = rng.randrange(len(records))
            records[index] = rng.choice([records[index][:-1], records[index] + ["extra"]])
        output = io.StringIO()
        csv.writer(output, lineterminator="\n").writerows([columns, *records])
        text = output.getvalue()
    else:
        objects = [json.dumps({name: row[name] for name in columns}) for row in rows]
        text = "[" + ",\n".join(objects) + "]\n" if extension == "json" else "\n".join(objects) + "\n"
    return text[:-rng.randint(1, 4)] if rng.random() < 0.12 else text


def generate_exports(rng, table, run_count):
    """Returns the files of each run. A file may repeat part of the previous one, or reuse its name."""
    runs, rows, name = [{} for _ in range(run_count)], [], None
    max_row_count = LARGE_ROW_COUNT if rng.random() < 0.02 else rng.choice([4, 12, 30])
    value_count = rng.choice([max_row_count // 2, max_row_count, max_row_count * 2])
    for run_index, files in enumerate(runs):
        for file_index in range(rng.choice([1, 1, 2] + [0] * (run_index > 0))):
            fault_rate = rng.choice([0, 0.03, 0.1, 0.2])
            rows = rng.choice([[], [], rows, rows[len(rows) // 2:], [row for row in rows if rng.random() < 0.7]])
            rows = rows + [generate_row(rng, table, value_count, fault_rate) for _ in range(rng.randint(0, max_row_count))]
            if not name or rng.random() < 0.75:
                name = f"{table.name}_{run_index}_{file_index}.{rng.choice(['csv', 'csv', 'csv', 'json', 'jsonl'])}"
            files[name] = format_export(rng, list(table.export_types), rows, name.partition(".")[2])
    return runs


def format_ddl(tables):
    return "CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');\n" + "".join(table.format_ddl() for table in tables)


def format_ini(sections):
    return "".join(f"[{section}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
                   for section, entries in sections.items() if entries)


@dataclass
class GeneratedProject:
    tables: list[Table]
    ddl: str
    config: dict[str, str]
    runs: list[dict[str, str]]  # the exports that arrive before each run


def generate_project(seed: int) -> GeneratedProject:
    rng = random.Random(seed)
    tables = generate_tables(rng)
    config = {"pipeline.ini": "[pipeline]\ntimezone = America/Sao_Paulo\n"} if rng.random() < 0.7 else {}
    runs = [{} for _ in range(rng.randint(2, 4))]
    for table in tables:
        config[f"tables/{table.name}.ini"] = format_ini(table.config)
        if table.kind == "source":
            columns = {column: column for column in table.export_types}
            config[f"sources/{table.name}.ini"] = format_ini({"source": table.source_config, "columns": columns})
            for files, table_files in zip(runs, generate_exports(rng, table, len(runs))):
                files |= table_files
    return GeneratedProject(tables, format_ddl(tables), config, runs)
