"""The same jobs on a Spark cluster."""
