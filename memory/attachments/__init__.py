"""File and image attachments. Their text is indexed for search, but no facts are extracted from it."""
