"""The store's own import and analysis, run by Spark's executors. The store is a folder that all of them share."""
