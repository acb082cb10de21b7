"""Labels, measures, flags and output names, each listed once."""
