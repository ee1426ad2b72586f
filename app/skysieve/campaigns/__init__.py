"""Samples drawn for labelling, and the queue that hands them to scanners."""
