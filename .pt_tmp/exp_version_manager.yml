classification: 3
ssl: 3
