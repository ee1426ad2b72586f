from skysieve.campaigns.progress import count_votes
from skysieve.labels.history import votes_changed

votes_changed.listen(count_votes)
