"""What `Workspace` does besides running and searching."""
