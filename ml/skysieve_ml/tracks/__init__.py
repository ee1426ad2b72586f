"""From streaks to objects: measuring, linking, identifying, predicting and reporting."""
