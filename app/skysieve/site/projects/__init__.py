"""The commands that make and change projects. They name the settings of each kind, so they sit above them."""
