"""The search index over chunks and facts: masked vectors and hashed terms."""
