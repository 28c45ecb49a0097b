"""What it takes to open the run folders of earlier formats."""
