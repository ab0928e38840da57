load(1)

# NAME

load - bring a Sluice project's warehouse up to date

# SYNOPSIS

*load* [_options_] [*--dry-run*] [*--migrate*] [*--prune* | *--keep-existing*]

# DESCRIPTION

*load* creates the tables of _ddl.sql_ that the warehouse lacks, and copies in
the processed rows that have changed, parents first and in one transaction.
It deletes the rows that this project loaded and processed no longer has, unless
another row refers to them or a held file feeds their table.
Where a definition in the warehouse differs from _ddl.sql_, it prints the
statements that are needed. It then loads the rows and exits 1, or exits 2 if
the rows need that change.

The warehouse is the PostgreSQL database that *DATABASE_URL* names, in the
environment or in _.env_; libpq's own variables and _.pgpass_ apply too.
Without it, the warehouse is the SQLite file _data/warehouse.db_. Once a project
has loaded PostgreSQL, only an empty *DATABASE_URL* chooses SQLite.

# OPTIONS

*--dry-run*
	Print what would change, and change nothing.

*--migrate*
	Run those statements in the load's transaction, and fill new columns from
	staging. It drops no table or stored column, and narrows no type.

*--prune*
	Also delete the rows that a change of config or _ddl.sql_ removed, that
	someone annotated, that release 0.1.0 left, or whose table has *delete = no*.
	If staging was lost or restored from an older backup, make the warehouse
	follow it.

*--keep-existing*
	Treat the rows loaded so far as another writer's from now on. Use it once,
	to continue after staging was lost or restored from an older backup.

*--lock-timeout* _seconds_
	How long to wait for a lock in the warehouse. The default is PostgreSQL's
	*lock_timeout*, or 15 where that is not set.

*--export* _table_
	For *stage*(1): write a table with _external = yes_ to standard output.

*--record* _step_ [_exit_]
	For *nightly*(1): record in _reports/status.json_ that a step started, or its
	exit code with the message on standard input. A load records itself there.

*--list-published* _path_
	For *nightly*(1): print the names of the processed files to publish, and
	write their manifest to _path_.

*sluice*(7) has the options that all three programs take, and their exit codes.

# EXAMPLES

```
load --dry-run
DATABASE_URL=postgresql:///shop load -C ~/shop
```

# SEE ALSO

*sluice*(7), *stage*(1), *transform*(1), *nightly*(1)
