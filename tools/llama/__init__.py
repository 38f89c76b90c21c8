"""Gets, converts and checks the language model that qk-llama demonstrates."""
