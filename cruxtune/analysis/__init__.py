"""What the numbers mean, and the report."""
