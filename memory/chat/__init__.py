"""Chat turns with the configured model, and the dialog that erases memories from a chat."""
