"""Finding streaks in whole frames: `search` ties together the sky, the stars and the filter for lines."""
