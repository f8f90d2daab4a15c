"""The trace formats: a call's execution step by step, and how far a model's stays true."""
