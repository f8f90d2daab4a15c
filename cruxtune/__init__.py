"""Fine-tune language models to reason about code execution."""

__version__ = "0.1.0"
