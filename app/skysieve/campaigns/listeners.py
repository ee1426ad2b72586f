from skysieve.campaigns.progress import count_votes, recount_items
from skysieve.items.damage import contents_damaged
from skysieve.items.mending import contents_mended
from skysieve.labels.history import votes_changed

votes_changed.listen(count_votes)
contents_damaged.listen(recount_items)
contents_mended.listen(recount_items)
