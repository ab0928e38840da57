sluice(7)

# NAME

sluice - turn a directory of exports into a clean relational warehouse

# DESCRIPTION

Three programs run in order in a project's directory. *stage*(1) archives new
exports, *transform*(1) checks their rows against _ddl.sql_, and *load*(1)
copies the result into PostgreSQL or SQLite. *nightly*(1) runs all three
unattended.

Every row is kept, a duplicate, filtered or rejected, and each rejected row is
reported with its file, line and fix. Exports are never changed. Running a
program twice changes nothing, and a run that is killed is finished by the next.

# OPTIONS

*stage*, *transform* and *load* all take these.

*-C*, *--directory* _DIR_
	Work in the project _DIR_ instead of the current directory.

*-q*, *--quiet*; *-v*, *--verbose*
	Print fewer, or more, messages. Messages go to standard error.

*--json*
	Print the result as one JSON object on standard output.

*--threads* _N_
	Work on _N_ threads instead of one per processor. The results are the same
	on any number. Above four, there is at most one for each 16 MiB of *--memory*.

*--memory* _SIZE_
	Use about this much memory, as in *256M* or *2G*, and spill the rest to
	disk. A run ends with 3 if something that cannot spill, such as the versions
	of one key, needs over half of it. The default is a third of what the machine or its cgroup has.

*--strict*
	Exit with 1 when any row is rejected.

*-h*, *--help*; *--version*
	Print the help or the version, and exit.

# EXIT STATUS

*0*
	Success. Some rows may have been rejected.

*1*
	A data error: a file is held back, or is largely orphans. All else
	was handled, and the next program may run.

*2*
	An error in the command line, config or _ddl.sql_. Nothing changed.

*3*
	An environment error: disk, lock or database. Nothing changed.

# ENVIRONMENT

*DATABASE_URL*
	The PostgreSQL warehouse. It overrides _.env_. See *load*(1).

*NO_COLOR*
	Turns off colour on a terminal.

# FILES

Only the first two are required.

_ddl.sql_
	Tables, types, keys and checks, in PostgreSQL's dialect.

_data/import_manual/_
	The exports. Without config, a file is loaded into the table whose name its
	own name starts with, and headers are matched to columns by name.

_.env_
	*DATABASE_URL* and the settings of *nightly*(1).

_config/pipeline.ini_, _config/sources/NAME.ini_, _config/tables/TABLE.ini_
	The time zone; which files make a source and what their columns are
	called; and how a table is made from its source.

_data/staging/_
	The archive of all that was read. Back it up.

_data/processed/TABLE.csv_
	The clean rows.

_data/warehouse.db_
	The warehouse, when there is no *DATABASE_URL*.

_data/ledger.db_
	The record of runs.

_reports/_
	_index.html_ to read, _inconsistencies.csv_ with every finding,
	_missing_parents.csv_ with the values that orphans wait for, and
	_summary.json_.

# EXAMPLE

From a directory of exports to a warehouse:

```
mkdir -p shop/data/import_manual
cp exports/*.csv shop/data/import_manual
cd shop
stage --init
stage; transform; load
```

# SEE ALSO

*stage*(1), *transform*(1), *load*(1), *nightly*(1)

The full manual and example projects are in _share/doc/sluice_, under the prefix
that Sluice was installed to.
