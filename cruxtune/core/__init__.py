"""Types, the config and the run folder: what every stage needs."""
