"""One file per command: flags, printing and exit codes."""
