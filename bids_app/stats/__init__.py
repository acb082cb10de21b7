"""Statistics on arrays and tables."""
