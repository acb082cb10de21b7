"""Glioma and white-matter lesions in FLAIR: standardisation, segmentation and the consensus of raters."""
