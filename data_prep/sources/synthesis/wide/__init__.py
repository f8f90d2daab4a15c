"""The wide grammar: the basic one with more of Python, and with the untidiness of real code."""
