"""Reading and rendering images. The kinds that hold images share this package, which imports none of them."""
