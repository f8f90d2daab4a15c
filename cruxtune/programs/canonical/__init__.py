"""Reduce a function to a form that its rewrites share."""
