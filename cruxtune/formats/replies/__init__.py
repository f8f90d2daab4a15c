"""The parts of a saved reply: its prompt, chat markers and thoughts, and what wraps its answer."""
