"""The version of cruxtune."""

__version__ = "0.1.0"
