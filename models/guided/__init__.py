"""`guided`, the default model, and `similarity`, which is the same with fixed weights."""
