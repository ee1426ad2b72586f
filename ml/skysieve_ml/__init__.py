"""SkySieve's science: arrays and files in and out, with no web framework and no database."""
