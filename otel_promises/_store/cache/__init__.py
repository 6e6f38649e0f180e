"""The cache of diagnoses, from which the SQL views are cut. Deleting it loses nothing."""
