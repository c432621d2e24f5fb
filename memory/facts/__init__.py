"""Working memory: facts about a person, with their validity periods."""
