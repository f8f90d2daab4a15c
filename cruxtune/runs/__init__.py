"""What surrounds the pipeline: splitting a run's data, studies, and reuse among their runs."""
