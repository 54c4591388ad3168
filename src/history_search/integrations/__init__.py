"""One module per host. Each imports its own framework, so nothing is imported here."""
