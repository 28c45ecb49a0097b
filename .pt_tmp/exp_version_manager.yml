classification: 1
ssl: 1
