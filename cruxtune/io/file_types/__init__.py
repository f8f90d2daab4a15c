"""The kinds of file that rows are read from, a module for each."""
