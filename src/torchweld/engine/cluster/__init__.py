"""Run device passes on the workers of a Dask cluster."""
