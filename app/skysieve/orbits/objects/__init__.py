"""The table of objects: every orbit of a dataset, to search, sort, filter and make sets of."""
