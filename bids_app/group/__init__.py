"""The group level: a study as tables."""
