"""Import and export of memory."""
