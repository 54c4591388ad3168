"""Function words and word forms, by language."""
