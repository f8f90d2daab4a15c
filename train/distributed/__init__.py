"""Training over several ranks: launching them, ZeRO, and stopping them together."""
