"""The prompt for one turn."""
