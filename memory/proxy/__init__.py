"""Memory for chat clients that store the conversation themselves and resend it with every turn."""
