"""The missing-data study: the published MANNERS experiment, on the user's own data."""
