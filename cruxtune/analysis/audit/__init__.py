"""The audit page of a decontam folder."""
