"""Rows in partitions: on a Dask cluster, or in a file that is too large for memory."""
