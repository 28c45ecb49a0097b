"""All that it takes to open the run folders and settings of format 1."""
