"""Moving memory between spaces, which only its author can do."""
