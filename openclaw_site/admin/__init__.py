"""The Django admin. It reads only tables without user content, and writes through the domain operations."""
