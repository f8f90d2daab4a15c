"""Record each statement or operation that a function executes, and what it changes."""
