"""Reading datasets and images, and writing derivatives."""
