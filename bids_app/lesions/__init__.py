"""Glioma in FLAIR: standardisation, segmentation and the consensus of raters."""
