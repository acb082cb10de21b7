"""The T1w steps, as plain functions of volumes."""
