"""The methods behind pseudo-labels: events, nouns, verbs, phrases and tubes."""
