"""Retrieval of the memories that are relevant to a query."""
