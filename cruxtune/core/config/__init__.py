"""One typed config tree, a module for each of its sections."""
