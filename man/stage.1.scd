stage(1)

# NAME

stage - archive new and changed exports in a Sluice project

# SYNOPSIS

*stage* [_options_] [*--init* | *--print* _FILE_ | *--forget* _FILE_ | *--verify*]

# DESCRIPTION

*stage* finds the exports in _data/import_manual_ whose content is new, and
keeps a copy of each in _data/staging_, as UTF-8 CSV with unified column names.
It reads delimited text, xlsx workbooks and JSON, also inside gzip and zip, and
detects each file's encoding, delimiter and header.

A file that cannot be read is held back, and the others are staged. Exports are
never changed, and may be deleted once they are staged.

Every run checks that each staged file exists and has its size. One that does
not is restored from its export, if that is still there with the same content.
Otherwise *stage* names it and exits 3, after staging what is new.

# OPTIONS

*--init*
	Generate _ddl.sql_, config, _.env.example_ and _.gitignore_ from the exports,
	with the evidence for each inference in a comment. Nothing is overwritten.

*--print* _FILE_
	Write _FILE_ to standard output as staging reads it, and name its malformed
	rows on standard error. This needs no project.

*--forget* _FILE_
	Delete the staged copy of _FILE_, and do not stage that content again.

*--every-version*
	With *--forget*: its earlier versions too.

*--verify*
	Check the digest of every staged file, and change nothing. Exits 3 if a file
	in use is missing or corrupt.

*--setting* _NAME_
	Print *FETCH_FROM*, *PUBLISH_TO*, *NOTIFY_COMMAND* or *NOTIFY_ON* as *nightly*(1) gets it.

*sluice*(7) has the options that all three programs take, and their exit codes.

# EXAMPLES

```
stage -C ~/shop
stage --print orders.xlsx > orders.csv
```

# SEE ALSO

*sluice*(7), *transform*(1), *load*(1), *nightly*(1)
