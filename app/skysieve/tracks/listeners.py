from skysieve.ensembles.scoring import entries_scored
from skysieve.items.entries import entries_ending
from skysieve.items.facts import metadata_changed
from skysieve.tracks.queueing import queue_after_metadata, queue_after_scoring, queue_after_withdrawal

entries_scored.listen(queue_after_scoring)
metadata_changed.listen(queue_after_metadata)
entries_ending.listen(queue_after_withdrawal)
