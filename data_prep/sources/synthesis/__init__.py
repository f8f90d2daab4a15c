"""Compose short functions from a typed grammar, guided by the values of their inputs.

The subject is the variable that the next step works on, a kind is a type of the grammar, and a row
holds the variables' values for one input at one point in the function.
"""
