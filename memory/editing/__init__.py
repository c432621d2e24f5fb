"""Manual changes to facts, chunks and retention periods."""
