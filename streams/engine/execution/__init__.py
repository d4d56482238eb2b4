"""Runs a pipeline: records move as Arrow tables, and DuckDB computes on the columns that each element uses."""
