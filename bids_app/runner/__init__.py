"""Running the analysis levels."""
