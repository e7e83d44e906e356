"""The `ipnet` command line: one module per command."""
