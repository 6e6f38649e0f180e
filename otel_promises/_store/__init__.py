"""A folder of immutable Parquet files that any number of processes write and read at once."""
