"""What learners make of a table: scaled numbers, counts, target means and neighbours."""
