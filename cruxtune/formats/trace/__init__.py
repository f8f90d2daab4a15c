"""The `trace` format: a call's execution line by line, and how far a model's stays true."""
