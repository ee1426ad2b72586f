"""The ways to lay out an export of images."""

from skysieve.exports.deepstreaks import export_deepstreaks
from skysieve.exports.images import export_class_folders

LAYOUTS = {"folders": export_class_folders, "deepstreaks": export_deepstreaks}
