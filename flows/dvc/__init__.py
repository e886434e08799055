"""Everything that knows DVC: the project's files, staleness, and the command that DVC runs."""
