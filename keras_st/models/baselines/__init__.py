"""The models that the papers are compared with, by task."""
