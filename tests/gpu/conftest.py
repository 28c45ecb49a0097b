collect_ignore = ["simulation", "simulated"]  # test_simulated.py runs these in another process
