transform(1)

# NAME

transform - clean a Sluice project's staged rows and report on them

# SYNOPSIS

*transform* [_options_] [*--rebuild* | *--explain* _TABLE_ _KEY_...]

# DESCRIPTION

*transform* gives the staged rows their types, applies the rules in
_config/tables_, and checks each row against _ddl.sql_. It keeps the newest
valid row per key, and blocks rows whose parent is missing until it arrives.
A file whose dates or numbers are ambiguous is held back, with the
line of config that resolves it.

It writes _data/processed/TABLE.csv_ and the reports, of which
_reports/index.html_ is the one to open. A table resumes from its checkpoint,
and reads only its new files; *--verbose* says when and why one is rebuilt.

# OPTIONS

*--rebuild*
	Rebuild every table from all its staged files.

*--explain* _TABLE_ _KEY_...
	Show every version of one row: its file and line, what the rules did to it,
	and why it won or was rejected. Give one _KEY_ for each column of the key.

*sluice*(7) has the options that all three programs take, and their exit codes.

# EXAMPLES

```
transform -C ~/shop
transform --explain dim_produto CAM-P
```

# SEE ALSO

*sluice*(7), *stage*(1), *load*(1), *nightly*(1)
