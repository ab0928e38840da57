"""Generates a project and the exports of any number of nights, from simulated source systems with few keys.

To cover a new kind of table, add an entry to KINDS. To cover a new kind of export, add one to EXPORT_EVENTS.
"""

import csv
import io
import json
import math
from dataclasses import dataclass, field

import project_generator as generator
from project_generator import TYPES, Table

KEY_TYPES = ["integer", "integer", "text", "date", "bigint"]
REVISION_TYPES = ["integer", "date", "timestamp", "timestamptz"]
INCREMENTS, ONE_NAME, DATED_NAMES = STYLES = ("increments", "full exports under one name", "full exports under dated names")
KINDS_PER_PROJECT = 5


@dataclass(frozen=True)
class Profile:
    """The size of a history's value domains, and how irregular its exports are."""

    key_count: int = 18  # a snapshot needs over ten rows to be held as shrunk
    value_count: int = 6
    nights_per_new_key: int = 3
    invalid_rate: float = 0.06
    event_rate_factor: int = 1  # multiplies the probabilities in EXPORT_EVENTS
    name_pool_rate: float = 0  # the share of sources that export random subsets of their rows under two names
    note_length: int = 0
    max_night_count: float = math.inf


REGULAR = Profile()
TINY = Profile(key_count=4, value_count=2, nights_per_new_key=8, invalid_rate=0.15, event_rate_factor=3, name_pool_rate=0.6)
WIDE = Profile(note_length=24_000, max_night_count=8)  # a table spans several checkpoint blocks, and spills at --memory 1M
LARGE = Profile(key_count=generator.LARGE_ROW_COUNT, max_night_count=10)
PROFILES = [WIDE, TINY, REGULAR, TINY, REGULAR, REGULAR, TINY, REGULAR, TINY, *[TINY, TINY, REGULAR] * 7, LARGE]  # by seed, cyclically


@dataclass
class Source:
    """A source system. `rows` is its current content, which invalid rows and duplicate keys stay in until they are revised."""

    name: str
    table: Table
    config: dict[str, str]
    style: str
    key_count: int
    is_append_only: bool = False
    has_name_pool: bool = False
    rows: list[dict] = field(default_factory=list)
    inserted_row_count: int = 0
    past_exports: list[list[dict]] = field(default_factory=list)

    def list_columns(self, *prefixes):
        return [column for column in self.table.export_types if column.startswith(prefixes)]


@dataclass
class Export:
    name: str
    columns: list[str]
    rows: list[dict]
    malformed_row_index: int | None = None
    removed_suffix_length: int = 0

    def format_csv(self):
        records = [[json.dumps(cell) if isinstance(cell := row.get(column), list) else cell for column in self.columns] for row in self.rows]
        if self.malformed_row_index is not None:
            records.insert(self.malformed_row_index, ["malformed"] * (len(self.columns) + 1))
        output = io.StringIO()
        csv.writer(output, lineterminator="\n").writerows([self.columns, *records])
        return output.getvalue()[:-self.removed_suffix_length or None]


# Features. Each has the signature of those in project_generator.py.

def add_key(column_count, form="PRIMARY KEY"):
    def add_key_columns(rng, table, _):
        table.key = [table.add_exported_column("key", rng.choice(KEY_TYPES)) for _ in range(column_count)]
        table.constraints.append(f"{form} ({', '.join(table.key)})")
    return add_key_columns


def set_source_config(**settings):
    return lambda _, table, __: table.source_config.update(settings)


def apply_sometimes(add_feature, probability=0.5):
    return lambda rng, table, tables: rng.random() < probability and add_feature(rng, table, tables)


def add_latest(rng, table, _):
    table.config["table"]["latest"] = table.add_exported_column("changed", rng.choice(REVISION_TYPES))


def add_generated_id_with_nullable_key(_, table, __):
    table.constraints = [constraint.replace("PRIMARY KEY", "UNIQUE") for constraint in table.constraints]
    table.constraints.append(f"id_{table.name} integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY")


def add_generated_id(rng, table, tables):
    add_generated_id_with_nullable_key(rng, table, tables)
    for column in table.key:
        table.column_options[column] += " NOT NULL"


def add_foreign_key(_, table, tables):
    generator.add_reference(table, tables[0])


def add_id_lookup(_, table, tables):
    parent = tables[0]
    column = table.add_exported_column("parent", parent.column_types[parent.key[0]])
    table.column_types[f"id_of_{parent.name}"] = "integer"
    table.config["set"][f"id_of_{parent.name}"] = f"lookup({parent.name}.id_{parent.name}, {parent.key[0]} => {column})"


def add_replace_by_key_column(index):
    return lambda _, table, __: table.config["table"].update(replace_by=table.key[index])


def add_replace_by_other_column(_, table, __):
    table.config["table"]["replace_by"] = table.add_exported_column("group", "integer")


def add_unnest(rng, table, _):
    table.export_types["items"] = "jsonb"
    table.element_types = {"element_key": rng.choice(KEY_TYPES), "element_value": "integer"}
    table.column_types |= table.element_types
    table.input_types |= table.element_types
    table.config["table"]["unnest"] = "items"
    table.key = [*table.key, "element_key"]


def update_primary_key(_, table, __):
    table.constraints[0] = f"PRIMARY KEY ({', '.join(table.key)})"


def add_second_source(_, table, __):
    table.config["table"]["source"] = f"{table.name} | extra_{table.name}"


def add_as_of_lookup(rng, table, tables):
    generator.add_as_of_lookup(rng, table, tables[:1])


def add_replace_by_any_column(rng, table, tables):
    rng.choice([*map(add_replace_by_key_column, range(len(table.key))), add_replace_by_other_column])(rng, table, tables)


def add_filter(_, table, __):
    table.config["table"]["where"] = f"value_{table.name}_0 IS DISTINCT FROM 0"


def add_warning(rng, table, _):
    table.config["warn"]["generated_warning"] = generator.generate_condition(rng, table.input_types)


KEYED = [add_key(1), apply_sometimes(add_latest)]
COMPOSITE = [add_key(2), apply_sometimes(add_latest)]
SNAPSHOT = set_source_config(mode="snapshot", parts="no")
CHANGES = set_source_config(mode="changes")
PARENT_KINDS = {
    "parent": [*KEYED, apply_sometimes(add_filter)],
    "append_only_parent": KEYED,
    "referenced_snapshot": [*KEYED, SNAPSHOT, apply_sometimes(generator.add_unique_columns, 0.3)],
}
KINDS = {
    "single_key": [add_key(1)],
    "foreign_key": [*KEYED, add_foreign_key],
    "keyless_merge": [CHANGES, set_source_config(overlap="merge")],
    "replace_by_prefix": [*COMPOSITE, add_replace_by_key_column(0)],
    "single_key_latest": [add_key(1), add_latest],
    "lookups": [*KEYED, add_foreign_key, generator.add_lookup],
    "keyless_append": [CHANGES, set_source_config(overlap="append")],
    "history_plain": [add_key(1), generator.add_history, apply_sometimes(add_generated_id)],
    "composite_key": COMPOSITE,
    "as_of_lookup": [*KEYED, add_as_of_lookup],
    "keyless_unset": [],
    "replace_by_other": [*COMPOSITE, lambda rng, *rest: rng.choice([add_replace_by_key_column(1), add_replace_by_other_column])(rng, *rest)],
    "nullable_key": [add_key(1, "UNIQUE"), apply_sometimes(add_latest), CHANGES, set_source_config(overlap="merge")],
    "id_lookup": [*KEYED, add_id_lookup],
    "snapshot_plain": [*KEYED, set_source_config(mode="snapshot")],
    "unnested": [*KEYED, add_unnest, update_primary_key],
    "ascending_keys": KEYED,
    "secondary_unique": [*KEYED, generator.add_unique_columns],
    "keyless_distinct": [CHANGES, generator.add_distinct],
    "history_snapshot": [add_key(1), generator.add_history, SNAPSHOT],
    "unpivoted": [*KEYED, generator.add_unpivot, update_primary_key],
    "snapshot_parts": [*KEYED, set_source_config(mode="snapshot", parts="yes")],
    "replace_by_keyless": [CHANGES, add_replace_by_other_column],
    "self_reference": [*KEYED, generator.add_self_reference, apply_sometimes(generator.add_lookup)],
    "snapshot_mixed": [*KEYED, SNAPSHOT, add_second_source],
    "snapshot_keyless": [SNAPSHOT],
    "two_sources": [*KEYED, add_second_source],
    "ordered": [*KEYED, generator.add_order],
    "nullable_unset": [add_key(1, "UNIQUE"), apply_sometimes(add_latest)],
    "nullable_generated_id": [*KEYED, add_generated_id_with_nullable_key],
    "keyless_foreign_key": [add_foreign_key, apply_sometimes(CHANGES), apply_sometimes(generator.add_distinct, 0.3)],
    "keyless_revised": [apply_sometimes(generator.add_distinct, 0.3), apply_sometimes(add_second_source, 0.3)],
    "replace_by_snapshot": [*COMPOSITE, add_replace_by_any_column, SNAPSHOT, apply_sometimes(add_second_source)],
    "replace_by_unique": [*COMPOSITE, add_replace_by_any_column, generator.add_unique_columns],
    "replace_by_foreign_key": [*COMPOSITE, add_replace_by_any_column, add_foreign_key],
    "unnested_snapshot": [*KEYED, add_unnest, update_primary_key, SNAPSHOT, apply_sometimes(add_second_source)],
    "snapshot_unique": [*KEYED, generator.add_unique_columns, SNAPSHOT, apply_sometimes(add_second_source, 0.3)],
    "snapshot_foreign_key": [*KEYED, SNAPSHOT, add_foreign_key, apply_sometimes(add_second_source, 0.3)],
    "history_parts": [add_key(1), generator.add_history, set_source_config(mode="snapshot", parts="yes"), apply_sometimes(add_second_source, 0.3)],
    "narrow_source": [*KEYED, apply_sometimes(add_replace_by_other_column, 0.3), apply_sometimes(SNAPSHOT, 0.3), add_second_source],
}
SHARED_SOURCE_KIND = "shared_source"
APPEND_ONLY_KINDS = ("append_only_parent", "ascending_keys", "keyless_unset", "keyless_append", "keyless_foreign_key")
RULE_FEATURES = [add_filter, generator.add_where, add_warning, generator.add_invalid_null, generator.add_order]  # none changes ddl.sql
OPTIONAL_FEATURES = [*RULE_FEATURES, generator.add_check, generator.add_not_null]


def generate_source_table(rng, kind, features, tables):
    table = Table(kind, "source", {})
    for prefix, type_name in ("value", "integer"), ("day", "date"), ("amount", "numeric(8,2)"):
        table.add_exported_column(prefix, type_name)
    for add_feature in features:
        add_feature(rng, table, tables)
    if not table.key:
        table.add_exported_column("serial", "integer")
    table.add_exported_column("note", "text")
    if tables and not table.parents and rng.random() < 0.3:
        add_foreign_key(rng, table, tables)
    for add_feature in OPTIONAL_FEATURES:
        if rng.random() < 0.15:
            add_feature(rng, table, tables)
    return table


def generate_derived_table(rng, parent, is_aggregate):
    table = Table("aggregated" if is_aggregate else "copied", "aggregate" if is_aggregate else "copy", dict(parent.column_types))
    table.config["table"]["from"] = parent.name
    table.key = [f"value_{parent.name}_0"]
    table.column_types = {column: parent.column_types[column] for column in [*table.key, *[f"day_{parent.name}_1"] * (not is_aggregate)]}
    table.constraints.append(f"PRIMARY KEY ({table.key[0]})")
    if is_aggregate:
        generator.add_aggregates(rng, table, [])
    return table


def generate_second_reader(first_reader):
    """Returns a later table for the source of `first_reader`. Only it reads the audit column, and holds a file for it."""
    table = Table(SHARED_SOURCE_KIND, "source", {})
    table.config["table"]["source"] = first_reader.name
    table.key = [column for column in first_reader.export_types if column.startswith(("key", "serial"))]
    first_reader.export_types["audit"] = "integer"
    table.column_types = {column: first_reader.export_types[column] for column in [*table.key, "audit"]}
    table.constraints.append(f"PRIMARY KEY ({', '.join(table.key)})")
    return table


class History:
    """The tables and source systems of one seed. The name of a table is its kind."""

    def __init__(self, rng, seed):
        """Consecutive seeds cycle through KINDS, so len(KINDS) / KINDS_PER_PROJECT seeds cover them all."""
        self.rng, self.night, self.profile = rng, 0, PROFILES[seed % len(PROFILES)]
        first_index = seed * KINDS_PER_PROJECT
        all_kinds = list(KINDS)
        if first_index >= len(KINDS):
            rng.shuffle(all_kinds)
        kinds = [all_kinds[index % len(KINDS)] for index in range(first_index, first_index + KINDS_PER_PROJECT)]
        parent_kind = list(PARENT_KINDS)[(seed + 1) % len(PARENT_KINDS)]
        self.tables = [generate_source_table(rng, parent_kind, PARENT_KINDS[parent_kind] + [add_generated_id] * ("id_lookup" in kinds), [])]
        for kind in kinds:
            self.tables.append(generate_source_table(rng, kind, KINDS[kind], self.tables))
        if not any(self.tables[0] in table.parents.values() for table in self.tables):
            add_foreign_key(rng, self.tables[1], self.tables)
        self.sources = [self.create_source(name, table) for table in self.tables
                        for name in table.config["table"].get("source", table.name).split(" | ")]
        if seed % 3 < 2:
            self.tables.append(generate_derived_table(rng, rng.choice(self.tables), is_aggregate=seed % 3 == 1))
        first_reader = rng.choice(self.sources).table if seed % 4 >= 2 else None
        self.first_reader_name = first_reader and first_reader.name
        if first_reader:
            self.tables.append(generate_second_reader(first_reader))
        self.pipeline_config = {"timezone": "America/Sao_Paulo"}

    def create_source(self, name, table):
        config = table.source_config if name == table.name else {}
        styles = STYLES[1:] if config.get("mode") == "snapshot" else STYLES[:2] if config.get("overlap") == "append" else STYLES
        style = INCREMENTS if table.name == "ascending_keys" else self.rng.choice(styles)
        return Source(name, table, config, style, self.profile.key_count, table.name in APPEND_ONLY_KINDS,
                      has_name_pool=self.rng.random() < self.profile.name_pool_rate)

    def format_project_files(self):
        """Returns ddl.sql and the config files, by project-relative path."""
        files = {"ddl.sql": generator.format_ddl(self.tables), "config/pipeline.ini": generator.format_ini({"pipeline": self.pipeline_config})}
        files |= {f"config/tables/{table.name}.ini": generator.format_ini(table.config) for table in self.tables}
        return files | {f"config/sources/{source.name}.ini": generator.format_ini({"source": source.config}) for source in self.sources}

    def change_config(self):
        rng, source = self.rng, self.rng.choice(self.sources)
        settings, name, value = rng.choice([
            (self.pipeline_config, "timezone", rng.choice(["UTC", "Asia/Tokyo"])), (source.config, "dates", rng.choice(["dmy", "mdy"])),
            (source.config, "max_rejected", rng.choice(["5%", "100%"])), (source.config, "optional", source.list_columns("note")[0]),
            *((source.table.config["table"], name, None) for name in ("where", "invalid", "order"))])
        if value:
            settings[name] = value
        elif not settings.pop(name, None):
            rng.choice(RULE_FEATURES)(rng, source.table, [])

    def generate_cell(self, source, column):
        rng, table, prefix = self.rng, source.table, column.partition("_")[0]
        if prefix == "items":
            return [{name: generator.generate_cell(rng, type_name, 4, 0) for name, type_name in table.element_types.items()}
                    for _ in range(rng.randrange(4))]
        if rng.random() < {"parent": 0.1, "wide": 0.2, "note": 0.1, "changed": 0.01, "key": 0.2 * table.name.startswith("nullable")}.get(prefix, 0):
            return None
        key_count = source.key_count + self.night // self.profile.nights_per_new_key
        if prefix == "changed":
            number = self.night + 12 - rng.choice([0, 0, 0, 1, 6])  # above the literals of generated conditions
        elif prefix == "serial" and source.has_name_pool:
            number = rng.randrange(2)
        elif prefix == "serial" or (prefix == "key" and source.is_append_only):
            number = source.inserted_row_count + 1000
        elif prefix in ("parent", "bound") and self.sources[0].is_append_only:  # some are ahead of the parent's last key
            number = 1000 + rng.randrange(self.sources[0].inserted_row_count + key_count // 2)
        elif prefix == "key" and len(key_columns := source.list_columns("key")) > 1:
            number = rng.randrange(max(key_count // 3, 2) if column == key_columns[0] else min(self.profile.value_count, 4))
        else:
            number = rng.randrange({"key": key_count, "parent": key_count, "bound": key_count, "unique": 3 * key_count,
                                    "group": max(key_count // 3, 2)}.get(prefix, self.profile.value_count))
        return TYPES[table.export_types[column]][0](number) + "x" * self.profile.note_length * (prefix == "note")

    def change_row(self, source):
        """Inserts, revises, invalidates, duplicates or deletes one row. Returns the affected rows."""
        rng, rows, key_columns = self.rng, source.rows, source.list_columns("key")
        new_row = {column: self.generate_cell(source, column) for column in source.table.export_types}
        source.inserted_row_count += 1
        if rng.random() < self.profile.invalid_rate:
            column = rng.choice(source.list_columns("value", "day", "amount", "key", "changed", "wide"))
            new_row[column] = rng.choice(["not a value", "{", None])
        if source.is_append_only or not rows:
            rows.append(new_row)
            return [new_row]
        index, action = rng.randrange(len(rows)), rng.random()
        if action < 0.08 and self.night:
            return [rows.pop(index)]
        if action < 0.14:  # a conflict, or an identical row
            rows.append(rng.choice([new_row, rows[index]]) | {column: rows[index][column] for column in source.list_columns("key", "changed")})
            return [rows[index], rows[-1]]
        if action < 0.3 and self.night:  # a new version that may differ in `latest` alone
            rows[index] = rows[index] | {column: new_row[column] for column in source.list_columns("changed", rng.choice(["value", "note", "changed"]))}
            return [rows[index]]
        if key_columns:
            index = next((i for i, row in enumerate(rows) if all(row[column] == new_row[column] for column in key_columns)), len(rows))
        elif len(rows) < source.key_count:
            index = len(rows)
        rows[index:index + 1] = [new_row]
        return [new_row]

    def generate_export(self, source):
        """Changes `source` and returns its regular export."""
        change_count = self.rng.randint(*(3, 5) if self.profile != TINY else (0, 2)) + source.key_count // 100 if source.rows else source.key_count * 3 // 2
        changed_rows = [row for _ in range(change_count) for row in self.change_row(source)]
        rows = list(source.rows)
        if source.style == INCREMENTS:
            if not source.is_append_only:
                changed_rows += self.rng.sample(rows, min(len(rows), 2))  # sent again without a change
            group_column = source.table.config["table"].get("replace_by")
            identify = (lambda row: row[group_column]) if group_column else id
            changed_identities = set(map(identify, changed_rows))
            rows = [row for row in rows if identify(row) in changed_identities]
        suffix = f"_{self.night}" * (source.style != ONE_NAME)
        if source.has_name_pool:
            suffix, keep_rate = self.rng.choice(["_p", "_q"]), self.rng.choice([0.4, 0.8, 1, 1])
            rows = [row for row in source.rows if self.rng.random() < keep_rate] or source.rows[:1]
        source.past_exports.append(rows)
        is_narrow = source.name == "extra_narrow_source"
        return Export(f"{source.name}{suffix}.csv", [column for column in source.table.export_types if not (is_narrow and column.startswith("note"))], rows)

    def generate_night(self):
        """Returns the text of this night's exports by name, and a description of their events."""
        exports, events = [], []
        is_parent_only = self.night and self.rng.random() < 0.12
        for source in self.sources[:1] if is_parent_only else self.sources:
            if self.night and not is_parent_only and self.rng.random() < (0.4 if source is self.sources[0] else 0.1):
                continue
            source_exports = [self.generate_export(source)]
            if source.config.get("parts") == "yes":
                source_exports = split_export(self, source, source_exports[0])
            for probability, apply_event in EXPORT_EVENTS:
                if self.night and self.rng.random() < probability * self.profile.event_rate_factor and source_exports[-1].rows:
                    events.append(f"{apply_event.__name__}({source_exports[-1].name})")
                    source_exports[-1:] = apply_event(self, source, source_exports[-1]) or source_exports[-1:]
            exports += source_exports
        self.night += 1
        return {export.name: export.format_csv() for export in exports}, events

    def generate_redelivery(self, name):
        """Returns the text of a regular export to deliver in place of the held file `name`."""
        source = max((source for source in self.sources if name.startswith(source.name)), key=lambda source: len(source.name))
        return self.generate_export(source).format_csv()


# Export events. Each modifies `export`, or returns the exports that replace it.

def derive_export(export, suffix, rows):
    return Export(export.name.replace(".csv", f"_{suffix}.csv"), export.columns, rows)


def replace_cells(export, column, generate_cell):
    export.rows = [row | {column: generate_cell(row[column])} for row in export.rows]


def add_invalid_rows(export, column):
    export.rows = export.rows + [export.rows[0] | {column: f"invalid {index}"} for index in range(12)]


def split_export(_, __, export):
    middle = len(export.rows) // 2
    return [derive_export(export, "a", export.rows[:middle]), derive_export(export, "b", export.rows[middle:])]


def add_second_export(history, source, export):
    """Both files are in one run, so they conflict where they have different versions of a key."""
    return [export, derive_export(export, "second", history.generate_export(source).rows)]


def add_stale_export(history, source, export):
    return [export] * history.rng.randrange(2) + [derive_export(export, f"late{history.night}", history.rng.choice(source.past_exports))]


def add_malformed_row(history, _, export):
    export.malformed_row_index = history.rng.randint(0, len(export.rows))


def remove_line_end(_, __, export):
    export.removed_suffix_length = 1


def truncate_last_row(history, _, export):
    export.removed_suffix_length = history.rng.choice([2, 3, 12])


def truncate_revised_row(history, source, export):
    """The last row is a version of a random key, cut off in its last cell."""
    export.rows = [*export.rows[:-1], history.rng.choice(export.rows) | {column: history.generate_cell(source, column)
                                                                        for column in source.list_columns("parent", "changed")}]
    export.removed_suffix_length = 2


def change_header(history, _, export):
    export.columns = history.rng.sample(export.columns, len(export.columns)) + ["unused"] * history.rng.randrange(2)


def remove_column(history, source, export):
    column = history.rng.choice(source.list_columns("note", "key", "value"))
    export.columns = [name for name in export.columns if name != column]


def use_ambiguous_dates(_, source, export):
    replace_cells(export, source.list_columns("day")[0], lambda _: "03/04/2024")


def use_other_notation(history, source, export):
    """The cells contradict the formats that the first scan of a file assumes."""
    replace_cells(export, source.list_columns("day")[0], lambda _: history.rng.choice(["02/27/2024", "02/03/2024"]))
    replace_cells(export, source.list_columns("amount")[0], lambda cell: cell and cell.replace(".", ","))


def exceed_max_rejected(_, source, export):
    add_invalid_rows(export, source.list_columns("value")[0])


def invalidate_audit_column(_, source, export):
    if source.list_columns("audit"):
        add_invalid_rows(export, "audit")


def shrink_export(history, _, export):
    export.rows = export.rows[:history.rng.randrange(4)]


EXPORT_EVENTS = [(0.02, split_export), (0.04, add_second_export), (0.03, add_stale_export), (0.04, add_malformed_row),
                 (0.04, remove_line_end), (0.03, truncate_last_row), (0.015, change_header), (0.008, remove_column),
                 (0.008, use_ambiguous_dates), (0.015, use_other_notation), (0.008, exceed_max_rejected), (0.012, shrink_export),
                 (0.1, invalidate_audit_column), (0.02, truncate_revised_row)]
