"""The user's own methods, named as MODULE:NAME. docs/plugins.md describes them."""
