from skysieve.ensembles.feed.services import announce_again
from skysieve.items.facts import metadata_changed

metadata_changed.listen(announce_again)
