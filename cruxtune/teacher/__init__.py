"""Have a teacher reason about training samples, and keep the replies that execution confirms."""
