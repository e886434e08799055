"""What the stages share. This is the one folder here that is not a stage."""
