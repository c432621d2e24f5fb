"""The OpenAI-compatible endpoint: forwards a client's chat requests to the model, with memory added."""
