"""The web page and its JSON API: a thin layer over `Workspace`."""
