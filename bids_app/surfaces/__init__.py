"""Cortical meshes, their registration to fsaverage, and parcels and maps on them."""
