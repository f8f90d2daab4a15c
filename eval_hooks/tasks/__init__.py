"""What a model can be asked to do: one protocol, and a module for each task."""
