"""Find training samples that resemble the benchmark."""
