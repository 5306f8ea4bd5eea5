"""The labelling page and its store: a person is the oracle."""
