"""Run untrusted Python.

A driver is a function of ours that the sandbox calls in a fresh, confined process. Its argument is
the payload, and it runs the untrusted code that this holds.
"""
