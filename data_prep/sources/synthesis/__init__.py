"""Compose short functions from a typed grammar, guided by the values of their inputs."""
