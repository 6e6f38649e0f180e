"""The cache of diagnoses, on which the SQL views are defined. Deleting it loses nothing."""
