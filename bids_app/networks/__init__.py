"""The network architecture, its inference and its bundles."""
