"""Storing messages and scheduling the jobs that derive memory from them."""
