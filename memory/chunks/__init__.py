"""Long-term memory: chunks of conversation text."""
