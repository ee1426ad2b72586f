"""Label sets: datasets whose items have one label until someone answers for them."""
