"""Load a model and generate from it, locally or at an endpoint."""
