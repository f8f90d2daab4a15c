"""A run's folder: where its files lie, and the records that all stages share."""
