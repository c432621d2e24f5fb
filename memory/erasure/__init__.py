"""Erasure: selects the data to forget, previews it, and deletes it with everything derived from it."""
