"""Where a workspace keeps things, and how they are written and read safely."""
