"""Pure functions on Chinese and English text."""
