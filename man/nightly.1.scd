nightly(1)

# NAME

nightly - run a Sluice project unattended

# SYNOPSIS

*nightly* [*-C* _DIR_] [*--strict*] [*--verbose*]

# DESCRIPTION

*nightly* takes a lock, fetches new exports, runs *stage*(1), *transform*(1) and
*load*(1), and publishes the results. It continues after a data error, logs
to _data/logs/DATE.log_, and prints nothing unless the verdict in
_reports/status.json_ reaches *NOTIFY_ON*. It exits with the highest exit code of
all steps, or 1 if an export is unknown or overdue; see *sluice*(7).

# OPTIONS

*-C* _DIR_
	The project's directory, if not the current one.

*--strict*
	Count any rejected row as a data error.

*--verbose*
	Show the log on standard error too.

*--help*, *--version*
	Print the help or the version, and exit.

# ENVIRONMENT

Each of these is optional, and may be set in the project's _.env_.

*FETCH_FROM*
	An *rclone*(1) remote to copy exports from. A failed fetch fails the run.

*PUBLISH_TO*
	A remote to copy the processed files and reports to.

*NOTIFY_COMMAND*
	A shell command that is run when the verdict reaches *NOTIFY_ON*. It gets a
	summary on standard input, and the variables *SLUICE_VERDICT*, *SLUICE_EXIT*
	and *SLUICE_LOG*.

*NOTIFY_ON*
	*look* (the default) for new findings or worse, *act* for failures, held
	files and unknown or overdue exports, or *ok* for every run.

# EXAMPLE

A line for *crontab*(5):

```
30 4 * * * /usr/local/bin/nightly -C "$HOME/shop"
```

# SEE ALSO

*sluice*(7), *stage*(1), *transform*(1), *load*(1)
