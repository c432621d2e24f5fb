"""Users, spaces, tokens, keys and the scope that row-level security reads."""
