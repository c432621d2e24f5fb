"""Django settings, the HTTP interfaces and the command-line launcher."""
