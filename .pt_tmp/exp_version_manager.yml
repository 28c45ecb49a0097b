classification: 4
ssl: 4
