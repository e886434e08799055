"""The training loop, checkpoints, and the parts that several networks share."""
