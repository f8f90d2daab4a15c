"""Find copies by running them: the `behaviour` level and its probes."""
