"""Following a dataset's objects for centuries, and the shortlist and labels that come of it."""
