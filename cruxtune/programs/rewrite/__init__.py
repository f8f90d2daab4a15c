"""Rewrite a function so that it reads differently and behaves the same."""
