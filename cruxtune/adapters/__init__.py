"""Every use of a library's private or undocumented names, in one module for each library.

Such names can move in any release. So `pyproject.toml` admits only the releases known to have them,
and `tests/adapters/` fails when one moves or is used outside this package.
"""
