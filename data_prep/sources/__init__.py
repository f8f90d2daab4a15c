"""Where functions come from: a grammar, a user's files, or a model."""
