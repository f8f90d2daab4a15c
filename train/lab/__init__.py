"""The lab model: a small transformer with a tokenizer of its own, trained from scratch."""
